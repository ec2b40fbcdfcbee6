// REQUIRES: x86
// RUN: ruda-opt %s -p 'vectorize-blocks{arch=skylake-avx512},simplify' | filecheck %s

// The loaded value waits out the barrier in a slot, and the index is computed again.
// CHECK-LABEL: @phases
// CHECK-SAME: threads(1, 1, 1)
// CHECK: %[[SLOT:[0-9]+]] = kir.alloc : !kir.buffer<64xf32, local>
// CHECK-NOT: kir.alloc
// CHECK: kir.while
// CHECK: %[[V:[0-9]+]] = kir.load %x[%[[T:[0-9]+]]] : vector<16xf32>
// CHECK: kir.store %[[SLOT]][%[[T]]], %[[V]]
// CHECK: kir.while
// CHECK: kir.load %[[SLOT]]
// CHECK: kir.add %{{[0-9]+}}, %one : i32
kir.kernel @phases(%x: !kir.buffer<?xf32, unit 0>) blocks(1) threads(64, 1, 1) {
  %t = kir.index thread 0 : i32
  %one = kir.const 1 : i32
  %next = kir.add %t, %one : i32
  %v = kir.load %x[%t] : f32
  kir.barrier
  kir.store %x[%next], %v
}

// A counter that is the block's stays outside the loops over threads.
// CHECK-LABEL: @halving
// CHECK: kir.while (%[[STEP:[0-9]+]] = %first)
// CHECK: kir.condition
// CHECK-NEXT: kir.shr %[[STEP]], %one : i32
// CHECK-NEXT: kir.while
kir.kernel @halving(%x: !kir.buffer<?xi32, unit 0>) blocks(1) threads(64, 1, 1) {
  %t = kir.index thread 0 : i32
  %one = kir.const 1 : i32
  %first = kir.const 32 : i32
  kir.while (%step = %first) {
    %more = kir.le %one, %step : i1
    kir.condition %more
    kir.barrier
    kir.store %x[%t], %step
    %half = kir.shr %step, %one : i32
    kir.yield (%half)
  }
}

// Threads that skip a barrier also skip the accesses that its condition guards.
// CHECK-LABEL: @divergent
// CHECK: %[[ANY:[0-9]+]] = kir.while
// CHECK: kir.if %[[ANY]]
// CHECK: kir.store %x[%{{[0-9]+}}], %{{[0-9]+}} if
kir.kernel @divergent(%x: !kir.buffer<?xi32, unit 0>) blocks(1) threads(64, 1, 1) {
  %t = kir.index thread 0 : i32
  %n = kir.host shape(x, 0) : i32
  %inside = kir.lt %t, %n : i1
  kir.if %inside {
    kir.barrier
    kir.store %x[%t], %t
  }
}

// A warp is one vector, so a test of the warp's number needs no mask, and one core needs no atomics in shared memory.
// CHECK-LABEL: @warps
// CHECK: kir.lt %{{[0-9]+}}, %size : i1
// CHECK: kir.load %x[%{{[0-9]+}}] : vector<32xf32>
// CHECK: kir.add {{.*}} : vector<16xf32>
// CHECK: kir.add {{.*}} : vector<1xf32>
// CHECK-NOT: kir.atomic
// CHECK: kir.load %s
// CHECK-NEXT: kir.add
// CHECK-NEXT: kir.store %s
kir.kernel @warps(%x: !kir.buffer<?xf32, unit 0>) blocks(1) threads(64, 1, 1) {
  %s = kir.alloc : !kir.buffer<32xf32, shared>
  %t = kir.index thread 0 : i32
  %size = kir.const 32 : i32
  %first = kir.lt %t, %size : i1
  kir.if %first {
    %v = kir.load %x[%t] : f32
    %total = kir.warp sum %v : f32
    %old = kir.atomic add %s[%t], %total : f32
  }
}

// Most vectors of a wrapped index need no division.
// CHECK-LABEL: @wrapped
// CHECK: kir.if
// CHECK-NEXT: kir.rem %{{.*}} : vector<16xi32>
kir.kernel @wrapped(%x: !kir.buffer<?xi32, unit 0>, %out: !kir.buffer<?xi32, unit 0>) blocks(1) threads(64, 1, 1) {
  %t = kir.index thread 0 : i32
  %zero = kir.const 0 : i32
  %length = kir.load %x[%zero] : i32
  %column = kir.rem %t, %length : i32
  kir.store %out[%t], %column
}
