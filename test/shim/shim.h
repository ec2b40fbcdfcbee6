// What a kernel may ask of fibres.cpp. It includes no header, which would double the time of a compile.
#define __global__
#define __device__
#define __shared__ static __attribute__((section("shared")))
#define __align__(n) __attribute__((aligned(n)))
#define alignas __align__
#define __builtin_assume(holds) ((holds) ? void() : shim::fault("an assumption is false"))
// g++ would fold a negation into these, which loses the sign of a zero.
#define __builtin_fmaf(a, b, c) shim::rounded(__builtin_fmaf(a, b, c))
#define __builtin_fma(a, b, c) shim::rounded(__builtin_fma(a, b, c))

using i8 = signed char; using i16 = short; using i32 = int; using i64 = long long;
using u8 = unsigned char; using u16 = unsigned short; using u32 = unsigned; using u64 = unsigned long long;
using f32 = float; using f64 = double;

namespace shim {
struct Index { u32 x, y, z; };
extern Index thread, block;
extern u32 lane, warp_size;

[[noreturn]] void fault(const char *problem);
void barrier();
// Waits for the warp, and gives what each of its lanes brought.
const u64 *meet(u64 value);
u64 ballot(bool holds);
// Lets the other threads run. Each atomic does, so that spinning ends and compare-and-swap loops go round.
void pause();

// A float of 8 or 16 bits. Without `infinite`, its greatest exponent holds numbers and one NaN.
struct Format { int exponent, fraction; bool infinite; };
f64 decode(u64 bits, Format format);
u64 encode(f64 value, Format format, bool saturate);

template <typename T> T as(u64 bits) { T value; __builtin_memcpy(&value, &bits, sizeof value); return value; }
template <typename T> u64 bits(T value) { u64 word = 0; __builtin_memcpy(&word, &value, sizeof value); return word; }
// No sum fuses with the product that made it.
template <typename T> T rounded(T value) { volatile T kept = value; return kept; }
inline f32 flushed(f32 x) { return __builtin_fabsf(x) < 0x1p-126f ? __builtin_copysignf(0, x) : x; }

template <typename T> T load(const void *from) { T value; __builtin_memcpy(&value, from, sizeof value); return value; }
template <typename T> void store(void *to, T value) { __builtin_memcpy(to, &value, sizeof value); }
template <typename T, typename F> T update(void *at, F change) {
  if (u64(at) % sizeof(T)) fault("an atomic is misaligned");
  pause();
  const T old = load<T>(at);
  store<T>(at, change(old));
  return old;
}

// Takes each parameter from the next place in a C struct of them all.
struct Reader {
  const char *start;
  u64 end = 0;
  template <typename T> T next() { end += -end % sizeof(T) + sizeof(T); return load<T>(start + end - sizeof(T)); }
};
template <typename... P> struct Call { Call(void (*kernel)(P...), P... given) { kernel(given...); } };
template <typename... P> void call(void (*kernel)(P...), const char *parameters) {
  Reader reader{parameters};
  Call<P...>{kernel, reader.next<P>()...};
}
}
