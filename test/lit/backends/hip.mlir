// RUN: ruda-opt %s -t hip | filecheck %s --check-prefixes=CHECK,WIDE
// RUN: ruda-opt %s -t 'hip{arch=gfx1100}' | filecheck %s --check-prefixes=CHECK,NARROW

// WIDE:       #error "This kernel is for waves of 64 threads."
// NARROW:     #error "This kernel is for waves of 32 threads."
// CHECK-NOT:  #include
// CHECK:      namespace ruda {
// CHECK-NEXT: T opaque(T x)
// CHECK-NEXT: T unfused(T a, T b) { return ruda::opaque(a * b); }
// CHECK-NEXT: u16 to_half(f32 x)
// CHECK-NEXT: }
// CHECK:      extern "C" __global__ void __attribute__((amdgpu_flat_work_group_size(128, 128))) ruda_switch(
// CHECK-NEXT:   const f32 *__restrict__ x_1,
// CHECK-NEXT:   f16 *y_2,
kir.kernel @switch(%x: !kir.buffer<?xf32>, %y: !kir.buffer<?xf16>) blocks(1) threads(128, 1, 1) legal {
  %n = kir.host shape(x, 0) : i32
  // CHECK: __builtin_amdgcn_workitem_id_x(); __builtin_assume({{.*}} < 128);
  %t = kir.index thread 0 : i32
  %ok = kir.lt %t, %n : i1
  // CHECK: if (
  // CHECK: *(const Pack<f32, 4> *)&x_1[
  %v = kir.load %x[%t] if %ok align 16 : vector<4xf32>
  %p = kir.mul_unfused %v, %v : vector<4xf32>
  %r = kir.sqrt %p : vector<4xf32>
  // CHECK-COUNT-4: ruda::to_half(__builtin_sqrtf(ruda::unfused(
  %h = kir.cast %r : vector<4xf16>
  kir.store %y[%t], %h align 8 loc("swap.py":42:0)
}

// WIDE:   u64 ballot(bool p) { return __builtin_amdgcn_ballot_w64(p); }
// WIDE:   __builtin_amdgcn_ds_bpermute(from % 64 * 4, x)
// NARROW: u64 ballot(bool p) { return __builtin_amdgcn_ballot_w32(p); }
// NARROW: __builtin_amdgcn_ds_bpermute(from % 32 * 4, x)
// CHECK:  ruda_together(
kir.kernel @together(%x: !kir.buffer<?xui32>, %y: !kir.buffer<?xf32>) blocks(1) threads(64, 1, 1) legal {
  // CHECK: __shared__ __align__(16) u32 [[S:shared_[0-9]+]][64];
  %s = kir.alloc : !kir.buffer<64xui32, shared>
  %t = kir.index thread 0 : i32
  %three = kir.const 3 : i32
  // CHECK: __hip_atomic_load(&x_1[{{.*}}], __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  // CHECK: __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
  %v = kir.atomic load %x[%t] acquire : ui32
  // CHECK: ruda::shuffle_by({{.*}}, -3)
  %u = kir.warp shuffle_up %v, %three : ui32
  %less = kir.lt %u, %v : i1
  // CHECK: ruda::ballot(!({{.*}})) == 0
  %all = kir.warp all %less : i1
  // CHECK: ruda::barrier();
  kir.barrier
  // CHECK: __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  // CHECK: __hip_atomic_compare_exchange_strong(&[[S]][{{.*}} __HIP_MEMORY_SCOPE_WORKGROUP);
  %old = kir.atomic cas %s[%t], %u, %v if %all release : ui32
  %f = kir.cast %old : f32
  // CHECK: __hip_atomic_fetch_add(&y_2[3] + ruda::opaque(0),
  %sum = kir.atomic add %y[%three], %f : f32
}

// CHECK: ruda_overlapping(
// CHECK: __shared__ __align__(16) u8 arena[272];
kir.kernel @overlapping() blocks(1) threads(64, 1, 1) legal {
  // CHECK: (f32 *)(arena + 0);
  %a = kir.alloc at 0 : !kir.buffer<64xf32, shared>
  // CHECK: (u16 *)(arena + 128);
  %b = kir.alloc at 128 : !kir.buffer<64xui16, shared>
  // CHECK: (f64 *)(arena + 256);
  %c = kir.alloc : !kir.buffer<2xf64, shared>
}
