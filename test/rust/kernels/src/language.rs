//! Types and control flow.
use core::cmp::Ordering;
use core::ops::{Add, Mul};
use ruda::prelude::*;
use shapes::{gcd, Vector, PRIMES};

#[derive(Clone, Copy)]
struct Complex<T>(T, T);

impl<T: Add<Output = T>> Add for Complex<T> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl Mul for Complex<i32> {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self((self.0 * other.0 - self.1 * other.1) >> 10, (self.0 * other.1 + self.1 * other.0) >> 10)
    }
}

map!(mandelbrot, i32 => u32, |v, w| {
    let c = Complex(v >> 21, w >> 21);
    let orbit = core::iter::successors(Some(c), |&z| Some(z * z + c));
    orbit.take(40).take_while(|z| z.0 * z.0 + z.1 * z.1 < 4 << 20).count() as u32
});

enum Shape {
    Point,
    Square(u8),
    Box { wide: u16, high: u32 },
    Pair(Option<i16>, bool),
}

fn decode(v: u32) -> Shape {
    match v % 7 {
        0 => Shape::Point,
        1 | 2 => Shape::Square((v >> 8) as u8),
        3..=4 => Shape::Box { wide: (v >> 4) as u16, high: v >> 24 },
        _ => Shape::Pair((v & 64 != 0).then_some((v >> 9) as i16), v & 128 != 0),
    }
}

map!(enums, u32 => u32, |v, w| {
    let shapes = [decode(v), decode(w), decode(v ^ w)];
    match &shapes[w as usize % 3] {
        Shape::Point => 1,
        Shape::Square(side) => *side as u32 * *side as u32,
        Shape::Box { wide, high } if *high > 100 => *wide as u32 + high,
        Shape::Box { wide, high } => *wide as u32 * high,
        Shape::Pair(Some(n), true) => n.unsigned_abs() as u32,
        Shape::Pair(n, flag) => n.is_some() as u32 + 2 * *flag as u32,
    }
});

enum Fault {
    Odd,
    Large(u32),
}

fn halve(v: u32) -> Result<u32, Fault> {
    match v {
        _ if v & 1 == 1 => Err(Fault::Odd),
        0xc000_0000.. => Err(Fault::Large(v >> 28)),
        _ => Ok(v / 2),
    }
}

map!(question_marks, u32 => u32, |v, w| {
    let both = || Ok(halve(halve(v)?)? + halve(w & !1)?);
    both().unwrap_or_else(|fault| if let Fault::Large(top) = fault { top } else { 1 })
});

map!(labelled_breaks, u32 => u32, |v, w| {
    let (mut steps, goal) = (0, v % 90 + w % 7);
    let found = 'search: {
        'rows: for a in 1..10 {
            for b in a..10 {
                steps += 1;
                match (a * a + b * b).cmp(&goal) {
                    Ordering::Less => {}
                    Ordering::Equal => break 'search a * 16 + b,
                    Ordering::Greater if b == a => break 'rows,
                    Ordering::Greater => continue 'rows,
                }
            }
        }
        0
    };
    found << 8 | steps
});

fn twice(mut step: impl FnMut(u32) -> u32, v: u32) -> u32 {
    let once = step(v);
    step(once)
}

fn compose<A, B, C>(f: impl Fn(A) -> B, g: impl Fn(B) -> C) -> impl Fn(A) -> C {
    move |a| g(f(a))
}

map!(closures, u32 => u32, |v, w| {
    let mut seen = 0u32;
    let mix = compose(|n: u32| (n as u16, n >> 16), |(low, high): (u16, u32)| low as u32 * 3 + high + w % 5);
    let last = twice(|n| { seen = seen.wrapping_add(n); mix(n) }, v);
    last ^ seen
});

trait Hasher {
    const SEED: u32;
    fn step(state: u32, byte: u8) -> u32;
    fn hash(bytes: &[u8]) -> u32 {
        bytes.iter().fold(Self::SEED, |state, &byte| Self::step(state, byte))
    }
}

struct Fnv;
struct Crc;

impl Hasher for Fnv {
    const SEED: u32 = 0x811c_9dc5;
    fn step(state: u32, byte: u8) -> u32 {
        (state ^ byte as u32).wrapping_mul(0x0100_0193)
    }
}

const CRC_TABLE: [u32; 256] = {
    let (mut table, mut n) = ([0; 256], 0);
    while n < 256 * 8 {
        let c = if n % 8 == 0 { n as u32 / 8 } else { table[n / 8] };
        table[n / 8] = if c & 1 == 1 { 0xedb8_8320 ^ c >> 1 } else { c >> 1 };
        n += 1;
    }
    table
};

impl Hasher for Crc {
    const SEED: u32 = !0;
    fn step(state: u32, byte: u8) -> u32 {
        CRC_TABLE[(state as u8 ^ byte) as usize] ^ state >> 8
    }
}

rows!(hashes, u8 => u32, |row| Fnv::hash(row) ^ Crc::hash(&row[1..]));

map!(match_tables, u32 => u32, |v, w| {
    let days = match v % 12 { 1 => 28, 3 | 5 | 8 | 10 => 30, _ => 31 };
    let weight = match w % 9 { 0 => 17, 1 => 400, 2 => 3, 3 => 90_000, 4 => 12, 5 => 77, 6 => 1, _ => 0 };
    days + weight + b"0123456789abcdef"[v as usize >> 28] as u32 * 1000
});

struct Stack<const N: usize> {
    items: [i32; N],
    depth: usize,
}

impl<const N: usize> Stack<N> {
    fn push(&mut self, item: i32) {
        if let Some(place) = self.items.get_mut(self.depth) {
            *place = item;
            self.depth += 1;
        }
    }

    fn pop(&mut self) -> Option<i32> {
        self.depth = self.depth.checked_sub(1)?;
        Some(self.items[self.depth])
    }
}

rows!(stack_machine, u8 => i32, |row| {
    let mut stack = Stack { items: [0; 4], depth: 0 };
    for &code in row {
        let item = match code % 4 {
            0 => stack.pop().zip(stack.pop()).map_or(-1, |(a, b)| a.wrapping_mul(b)),
            1 => stack.pop().unwrap_or_default().wrapping_neg(),
            _ => code as i32,
        };
        stack.push(item);
    }
    core::iter::from_fn(|| stack.pop()).fold(0, |sum: i32, item| sum.wrapping_mul(7).wrapping_add(item))
});

struct Tally<'a>(&'a mut u32, u32);

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        *self.0 = self.0.wrapping_mul(3) ^ self.1;
    }
}

map!(references, u32 => u32, |v, w| {
    let (mut a, mut b) = (v, w);
    for k in 0..v % 5 {
        let tally = Tally(if (a ^ b) & 4 == 0 { &mut a } else { &mut b }, k);
        *tally.0 >>= 1;
    }
    if a < b {
        core::mem::swap(&mut a, &mut b);
    }
    a - b
});

map!(another_crate, u32 => u32, |v, w| {
    let factors = PRIMES.iter().filter(|&&p| v % p as u32 == 0).count() as u32;
    gcd(v % 5040, w % 720) * 16 + factors
});

rows!(vectors, i32 => i32, |row| {
    let at = |k: usize| Vector([row[k] >> 24, row[k + 1] >> 24, row[k + 2] >> 24]);
    at(0).cross(at(3)).dot(at(5))
});
