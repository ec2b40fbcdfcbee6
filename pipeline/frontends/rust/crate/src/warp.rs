//! Operations among the threads of a warp, all of which must reach each one together.

#[cfg(not(target_arch = "wasm32"))]
use crate::native as device;

#[cfg(target_arch = "wasm32")]
mod device {
    unsafe extern "C" {
        #[link_name = "ruda.warp_size"]
        pub safe fn warp_size() -> usize;
        #[link_name = "ruda.lane"]
        pub safe fn lane() -> usize;
    }
}

mod sealed {
    /// In the order of the importer's list.
    #[derive(Clone, Copy)]
    #[repr(u32)]
    pub enum Kind {
        Shuffle,
        Xor,
        Up,
        Down,
        Sum,
        Min,
        Max,
        Cumsum,
    }

    pub trait Across: Copy {
        fn across(self, kind: Kind, n: usize) -> Self;
        fn matching(self) -> u64;
    }
}
use sealed::{Across, Kind};

/// A number of 32 or 64 bits.
pub trait Value: Across {}

macro_rules! values {
    ($($number:ident $add:expr;)*) => {$(
        impl Value for $number {}

        #[cfg(target_arch = "wasm32")]
        impl Across for $number {
            fn across(self, kind: Kind, n: usize) -> Self {
                unsafe extern "C" {
                    #[link_name = concat!("ruda.warp.", stringify!($number))]
                    safe fn across(v: $number, kind: Kind, n: usize) -> $number;
                }
                across(self, kind, n)
            }

            fn matching(self) -> u64 {
                unsafe extern "C" {
                    #[link_name = concat!("ruda.match.", stringify!($number))]
                    safe fn matching(v: $number) -> u64;
                }
                matching(self)
            }
        }

        #[cfg(not(target_arch = "wasm32"))]
        impl Across for $number {
            fn across(self, kind: Kind, n: usize) -> Self {
                let (all, lane) = (device::gather(self.to_ne_bytes()).map(Self::from_ne_bytes), lane());
                let from = |source: usize| all.get(source).copied().unwrap_or(self);
                let pick = |a: Self, b: Self, first: bool| if first || a.partial_cmp(&a).is_none() { a } else { b };
                let values = all.into_iter();
                match kind {
                    Kind::Shuffle => Some(all[n % all.len()]),
                    Kind::Xor => Some(from(lane ^ n)),
                    Kind::Up => lane.checked_sub(n).map(from),
                    Kind::Down => lane.checked_add(n).map(from),
                    Kind::Sum => values.reduce($add),
                    Kind::Min => values.reduce(|a, b| pick(a, b, a < b)),
                    Kind::Max => values.reduce(|a, b| pick(a, b, a > b)),
                    Kind::Cumsum => values.take(lane + 1).reduce($add),
                }
                .unwrap_or(self)
            }

            fn matching(self) -> u64 {
                device::lanes_with(self.to_ne_bytes(), self.to_ne_bytes())
            }
        }
    )*};
}

values! {
    i32 i32::wrapping_add; i64 i64::wrapping_add; isize isize::wrapping_add;
    u32 u32::wrapping_add; u64 u64::wrapping_add; usize usize::wrapping_add;
    f32 core::ops::Add::add; f64 core::ops::Add::add;
}

/// The threads in a warp.
pub fn size() -> usize {
    device::warp_size()
}

/// The thread's place in its warp.
pub fn lane() -> usize {
    device::lane()
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident($($n:ident)?) = $kind:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name<T: Value>(v: T $(, $n: usize)?) -> T {
            v.across(Kind::$kind, 0 $(| $n)?)
        }
    )*};
}

operations! {
    /// The `v` of that lane, counted modulo the warp's size.
    shuffle(lane) = Shuffle;
    /// The `v` of lane `lane ^ n`, or the thread's own if there is no such lane.
    shuffle_xor(n) = Xor;
    /// The `v` of lane `lane - n`, or the thread's own if there is no such lane.
    shuffle_up(n) = Up;
    /// The `v` of lane `lane + n`, or the thread's own if there is no such lane.
    shuffle_down(n) = Down;
    /// The total over the lanes. Integers wrap.
    sum() = Sum;
    /// The least `v` of any lane.
    min() = Min;
    /// The greatest `v` of any lane.
    max() = Max;
    /// The total over the lanes up to and including this one.
    cumsum() = Cumsum;
}

/// A bit for each lane whose `v` has the same bits as this thread's.
pub fn r#match<T: Value>(v: T) -> u64 {
    v.matching()
}

#[cfg(target_arch = "wasm32")]
unsafe extern "C" {
    /// A bit for each lane whose `v` is true.
    #[link_name = "ruda.vote.ballot"]
    safe fn device_ballot(v: bool) -> u64;
    #[link_name = "ruda.vote.any"]
    safe fn device_any(v: bool) -> bool;
}

/// A bit for each lane whose `v` is true.
pub fn ballot(v: bool) -> u64 {
    #[cfg(target_arch = "wasm32")]
    return device_ballot(v);
    #[cfg(not(target_arch = "wasm32"))]
    device::lanes_with([u8::from(v)], [1])
}

/// Whether some lane's `v` is true.
pub fn any(v: bool) -> bool {
    #[cfg(target_arch = "wasm32")]
    return device_any(v);
    #[cfg(not(target_arch = "wasm32"))]
    (ballot(v) != 0)
}

/// Whether every lane's `v` is true.
pub fn all(v: bool) -> bool {
    !any(!v)
}
