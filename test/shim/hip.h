// Clang's builtins for AMD's GPUs. One core runs every thread, so fences and scopes have nothing to do.
#include "shim.h"

#define amdgpu_flat_work_group_size(least, most)
enum { __HIP_MEMORY_SCOPE_WORKGROUP, __HIP_MEMORY_SCOPE_AGENT, __HIP_MEMORY_SCOPE_SYSTEM };

#define AXIS(a) \
  inline u32 __builtin_amdgcn_workitem_id_##a() { return shim::thread.a; } \
  inline u32 __builtin_amdgcn_workgroup_id_##a() { return shim::block.a; }
AXIS(x) AXIS(y) AXIS(z)

inline void __builtin_amdgcn_fence(int, const char *) {}
inline void __builtin_amdgcn_s_barrier() { shim::barrier(); }

// Each counts the bits of its half of a mask that lie below the lane.
inline u64 lanes_below() { return (1ull << shim::lane) - 1; }
inline u32 __builtin_amdgcn_mbcnt_lo(u32 mask, u32 sum) { return sum + __builtin_popcount(mask & lanes_below()); }
inline u32 __builtin_amdgcn_mbcnt_hi(u32 mask, u32 sum) { return sum + __builtin_popcount(mask & lanes_below() >> 32); }

#ifdef __GFX9__
inline u64 __builtin_amdgcn_ballot_w64(bool holds) { return shim::ballot(holds); }
#else
inline u32 __builtin_amdgcn_ballot_w32(bool holds) { return shim::ballot(holds); }
#endif

inline i32 __builtin_amdgcn_ds_bpermute(i32 byte, i32 value) { return shim::meet(value)[byte / 4u % shim::warp_size]; }
inline i32 __builtin_amdgcn_readlane(i32 value, i32 lane) {
  if (shim::meet(lane)[0] != u64(lane)) shim::fault("the lanes of a wave ask readlane for different lanes");
  return shim::meet(value)[lane % shim::warp_size];
}

#define APPROXIMATE(name, result) \
  inline f32 __builtin_amdgcn_##name(f32 x) { x = shim::flushed(x); return shim::flushed(result); }
APPROXIMATE(exp2f, __builtin_exp2f(x))
APPROXIMATE(logf, __builtin_log2f(x))
APPROXIMATE(rcpf, 1 / x)
APPROXIMATE(rsqf, 1 / __builtin_sqrt(x))
APPROXIMATE(sqrtf, __builtin_sqrtf(x))

template <typename T> T sum(T a, T b, bool) { return u64(a) + u64(b); }
inline f64 sum(f64 a, f64 b, bool) { return a + shim::rounded(b); }
// At its worst, the instruction for global memory flushes subnormals.
inline f32 sum(f32 a, f32 b, bool flushes) {
  return flushes ? shim::flushed(shim::flushed(a) + shim::flushed(b)) : a + shim::rounded(b);
}

template <typename T> struct Same { using Type = T; };
#define UPDATE(name, result) \
  template <typename T> T __hip_atomic_##name(T *at, typename Same<T>::Type value, int, int scope) { \
    return shim::update<T>(at, [=](T old) { return result; }); \
  }
UPDATE(exchange, value)
UPDATE(store, value)
UPDATE(fetch_add, sum(old, value, scope != __HIP_MEMORY_SCOPE_WORKGROUP))
UPDATE(fetch_min, value < old ? value : old)
UPDATE(fetch_max, value > old ? value : old)
UPDATE(fetch_and, old & value)
UPDATE(fetch_or, old | value)
UPDATE(fetch_xor, old ^ value)

template <typename T> T __hip_atomic_load(T *at, int, int) { shim::pause(); return shim::load<T>(at); }
template <typename T>
void __hip_atomic_compare_exchange_strong(T *at, T *seen, typename Same<T>::Type value, int, int, int) {
  *seen = shim::update<T>(at, [=](T old) { return shim::bits(old) == shim::bits(*seen) ? value : old; });
}
