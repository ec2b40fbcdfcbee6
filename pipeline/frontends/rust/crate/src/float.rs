//! The methods of floats that `std` has and `core` lacks.

macro_rules! functions {
    ($($name:ident($($more:ident),*) = $c:literal;)*) => {
        /// `std`'s methods of floats, with `erf` and `erfc`. On a device they are Ruda's functions of the same names.
        pub trait Float: Copy {
            $(
                #[doc = concat!("C's `", $c, "`.")]
                fn $name(self $(, $more: Self)*) -> Self;
            )*
            /// An integer power, by repeated multiplication.
            fn powi(self, n: i32) -> Self;
            /// What `trunc` drops.
            fn fract(self) -> Self;
            /// The sine and the cosine.
            fn sin_cos(self) -> (Self, Self) {
                (self.sin(), self.cos())
            }
        }
        functions!(@for f32 "f": $($name($($more),*) = $c;)*);
        functions!(@for f64 "": $($name($($more),*) = $c;)*);
    };
    (@for $float:ident $suffix:literal: $($name:ident($($more:ident),*) = $c:literal;)*) => {
        impl Float for $float {
            $(fn $name(self $(, $more: Self)*) -> Self {
                unsafe extern "C" {
                    #[cfg_attr(target_arch = "wasm32", link_name = concat!("ruda.math.", $c, ".", stringify!($float)))]
                    #[cfg_attr(not(target_arch = "wasm32"), link_name = concat!($c, $suffix))]
                    safe fn function(x: $float $(, $more: $float)*) -> $float;
                }
                function(self $(, $more)*)
            })*

            fn powi(mut self, n: i32) -> Self {
                let (mut power, mut left) = (1.0, n.unsigned_abs());
                while left != 0 {
                    if left & 1 == 1 {
                        power *= self;
                    }
                    self *= self;
                    left >>= 1;
                }
                if n < 0 { 1.0 / power } else { power }
            }

            fn fract(self) -> Self {
                self - Float::trunc(self)
            }
        }
    };
}

functions! {
    floor() = "floor"; ceil() = "ceil"; trunc() = "trunc"; round() = "round"; round_ties_even() = "rint";
    sqrt() = "sqrt"; cbrt() = "cbrt"; hypot(other) = "hypot"; powf(n) = "pow"; mul_add(a, b) = "fma";
    exp() = "exp"; exp2() = "exp2"; exp_m1() = "expm1";
    ln() = "log"; log2() = "log2"; log10() = "log10"; ln_1p() = "log1p";
    sin() = "sin"; cos() = "cos"; tan() = "tan";
    asin() = "asin"; acos() = "acos"; atan() = "atan"; atan2(other) = "atan2";
    sinh() = "sinh"; cosh() = "cosh"; tanh() = "tanh"; asinh() = "asinh"; acosh() = "acosh"; atanh() = "atanh";
    erf() = "erf"; erfc() = "erfc";
}
