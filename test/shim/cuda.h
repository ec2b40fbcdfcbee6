// CUDA's builtins, and what ptx.py turns inline assembly into.
#include "shim.h"

#define __launch_bounds__(...)
#define threadIdx shim::thread
#define blockIdx shim::block
#define sqrtf __builtin_sqrtf
#define sqrt __builtin_sqrt
#define floorf __builtin_floorf
#define floor __builtin_floor
#define ceilf __builtin_ceilf
#define ceil __builtin_ceil
#define truncf __builtin_truncf
#define trunc __builtin_trunc
#define rintf __builtin_rintf
#define rint __builtin_rint
#define fabsf __builtin_fabsf
#define fabs __builtin_fabs
#define fmaf __builtin_fmaf
#define fma __builtin_fma

#define __forceinline__ inline
#define memcpy __builtin_memcpy
struct alignas(8) float2 { f32 x, y; };
struct alignas(16) double2 { f64 x, y; };

inline void __syncthreads() { shim::barrier(); }
inline f32 __fmul_rn(f32 a, f32 b) { return shim::rounded(a * b); }
inline f64 __dmul_rn(f64 a, f64 b) { return shim::rounded(a * b); }
inline f32 __uint_as_float(u32 x) { return __builtin_bit_cast(f32, x); }
inline u32 __float_as_uint(f32 x) { return __builtin_bit_cast(u32, x); }
inline f64 __longlong_as_double(i64 x) { return __builtin_bit_cast(f64, x); }
inline i64 __double_as_longlong(f64 x) { return __builtin_bit_cast(i64, x); }
template <typename T> T min(T a, T b) { return a < b ? a : b; }
template <typename T> T max(T a, T b) { return a < b ? b : a; }
inline i32 __mulhi(i32 a, i32 b) { return i64(a) * b >> 32; }
inline u32 __umulhi(u32 a, u32 b) { return u64(a) * b >> 32; }
inline i64 __mul64hi(i64 a, i64 b) { return __int128_t(a) * b >> 64; }
inline u64 __umul64hi(u64 a, u64 b) { return __uint128_t(a) * b >> 64; }
inline i32 __popc(u32 x) { return __builtin_popcount(x); }
inline i32 __popcll(u64 x) { return __builtin_popcountll(x); }
inline i32 __clz(u32 x) { return x ? __builtin_clz(x) : 32; }
inline i32 __clzll(u64 x) { return x ? __builtin_clzll(x) : 64; }

extern "C" char __start_shared[];
inline u64 __cvta_generic_to_global(const void *at) { return u64(at); }
inline u64 __cvta_generic_to_shared(const void *at) { return (const char *)at - __start_shared; }

namespace ptx {
using namespace shim;
constexpr Format f16{5, 10, true}, bf16{8, 7, true}, e4m3{4, 3, false}, e5m2{5, 2, true};

// NVRTC too refuses an operand that does not have its register's size and kind.
template <char letter, typename T> u64 in(T value) {
  static_assert(sizeof(T) == (letter == 'h' ? 2 : letter == 'r' || letter == 'f' ? 4 : 8) || (T(2) == T(1)));
  static_assert(bool(T(0.5) && T(2) != T(1)) == (letter == 'f' || letter == 'd'));
  return bits(value);
}

inline char *at(u64 address, bool is_shared, u64 size) {
  char *place = is_shared ? __start_shared + u32(address) : (char *)address;
  if (u64(place) % size) fault("an access is misaligned");
  return place;
}

template <typename T> u64 whole(f64 x, f64 low, f64 high, u64 for_nan) {
  return x != x ? for_nan : x >= high ? u64(T(~T(low))) : u64(T(x > low ? x : low));
}
inline f32 saturated(f32 x) { return x > 0 ? min(x, 1.0f) : 0; }
inline f32 extreme(f32 a, f32 b, bool greatest) {
  if (a != a || b != b) return as<f32>(0x7FFFFFFF);
  return (a < b || (a == b && __builtin_signbitf(a))) != greatest ? a : b;
}

inline u32 shuffle(u32 value, i32 from, bool exists) { return meet(value)[exists ? from : lane]; }
template <typename T, typename F> T fold(u64 value, T sum, F step) {
  const u64 *all = meet(value);
  for (u32 other = 0; other < 32; other++) sum = step(sum, all[other], other);
  return sum;
}
}
