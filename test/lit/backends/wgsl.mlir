// RUN: ruda-opt %s -t 'wgsl{arch=web}' | filecheck %s --check-prefixes=CHECK,WEB
// RUN: ruda-opt %s -t 'wgsl{arch="wgpu+components"}' | filecheck %s --check-prefixes=CHECK,WGPU

// WEB:        enable subgroups;
// WGPU-NOT:   enable
// CHECK:      struct Parameters {
// CHECK-NEXT:   @size(8) x_1_start: i32,
// WEB:        @binding(1) var<storage, read> x_1: array<vec4<f32>>;
// WGPU:       @binding(1) var<storage, read_write> x_1: array<vec4<f32>>;
// WEB-NEXT:   @binding(2) var<storage, read_write> y_2: array<f32>;
// WGPU-NEXT:  @binding(2) var<storage, read_write> y_2: array<vec4<f32>>;
// CHECK-NEXT: @binding(3) var<storage, read_write> n_3: array<atomic<i32>>;
// CHECK:      @compute @workgroup_size(64)
// CHECK-NEXT: fn ruda_switch(
kir.kernel @switch(%x: !kir.buffer<?xf32>, %y: !kir.buffer<?xf32>, %n: !kir.buffer<?xi32>) blocks(1) threads(8, 8, 1) legal {
  // CHECK: i32(thread / 8u)
  %i = kir.index thread 1 : i32
  %four = kir.load %x[%i] align 16 : vector<4xf32>
  kir.store %y[%i], %four align 16
  // CHECK: from_bits_f32(0xff800000u)
  %least = kir.const -inf : f32
  kir.store %y[%i], %least
  // CHECK: loop {
  // CHECK:   atomicCompareExchangeWeak(&n_3[
  %old = kir.atomic cas %n[%i], %i, %i : i32
  // CHECK-NOT: %
  // CHECK:     = [[A:v\w+]] - [[B:v\w+]] * ([[A]] / [[B]])
  %rest = kir.rem %old, %i : i32
  %some = kir.lt %rest, %rest : i1
  // WEB:       if (thread == 0u) { verdict = u32(
  // WEB-NEXT:  if (workgroupUniformLoad(&verdict) != 0u) {
  // WGPU-NOT:  verdict
  kir.if %some {
    // CHECK: storageBarrier(); workgroupBarrier();
    kir.barrier
  }
  kir.store %y[%i], %least
  // CHECK-NOT: storageBarrier
  // CHECK:     workgroupBarrier();
  kir.barrier
  // CHECK: subgroupBallot(
  %all = kir.warp all %some : i1
}
