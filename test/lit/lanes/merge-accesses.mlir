// RUN: ruda-opt %s -p merge-accesses,simplify | filecheck %s

// In place, and in any order.
// CHECK-LABEL: @in_place
// CHECK:      %[[V:.*]] = kir.load %x[%{{.*}}] align 8 : vector<2xf32>
// CHECK-NOT:  kir.load
// CHECK:      kir.store %x[%p], %{{.*}} align 8
// CHECK-NOT:  kir.store
kir.kernel @in_place(%x: !kir.buffer<?xf32, unit 0>) blocks(1) threads(32, 1, 1) narrow aligned {
  %t = kir.index thread 0 : i32
  %one = kir.const 1 : i32
  %two = kir.const 2 : i32
  %p = kir.mul %t, %two : i32
  %q = kir.add %p, %one : i32
  %b = kir.load %x[%q] : f32
  %d = kir.neg %b : f32
  kir.store %x[%q], %d
  %a = kir.load %x[%p] : f32
  kir.store %x[%p], %a
}

// Nothing is known of the start of `x`, and `s[t]` may be odd.
// CHECK-LABEL: @unaligned
// CHECK-NOT:  align {{[0-9]}}
kir.kernel @unaligned(%x: !kir.buffer<?xf32, unit 0>) blocks(1) threads(32, 1, 1) narrow {
  %s = kir.alloc : !kir.buffer<64xf32, shared>
  %t = kir.index thread 0 : i32
  %zero = kir.const 0 : i32
  %one = kir.const 1 : i32
  %u = kir.add %t, %one : i32
  %a = kir.load %s[%t] : f32
  %b = kir.load %s[%u] : f32
  kir.store %x[%zero], %a
  kir.store %x[%one], %b
}

// A load stays below a store that may be to its element, and a store above a barrier.
// CHECK-LABEL: @ordered
// CHECK-NOT:  align {{[0-9]}}
kir.kernel @ordered() blocks(1) threads(32, 1, 1) narrow aligned {
  %s = kir.alloc : !kir.buffer<64xf32, shared>
  %t = kir.index thread 0 : i32
  %zero = kir.const 0 : i32
  %one = kir.const 1 : i32
  %a = kir.load %s[%zero] : f32
  kir.store %s[%t], %a
  %b = kir.load %s[%one] : f32
  kir.store %s[%zero], %b
  kir.barrier
  kir.store %s[%one], %a
}

// The parts of complex numbers, which are aligned in any launch, for two positions.
// CHECK-LABEL: @lanes
// CHECK:      %[[V:.*]] = kir.load %z[%p] align 8 : vector<4xf32>
// CHECK-NEXT: kir.pick %[[V]] [0, 2]
// CHECK-NEXT: kir.pick %[[V]] [1, 3]
kir.kernel @lanes(%z: !kir.buffer<?xf32>, %y: !kir.buffer<?xf32>) blocks(1) threads(1, 1, 1) narrow {
  %p = kir.lanes [0, 6] : vector<2xi32>
  %one = kir.const 1 : vector<2xi32>
  %q = kir.add %p, %one : vector<2xi32>
  %a = kir.load %z[%p] align 8 : vector<2xf32>
  %b = kir.load %z[%q] : vector<2xf32>
  %c = kir.mul %a, %b : vector<2xf32>
  kir.store %y[%p], %c
}
