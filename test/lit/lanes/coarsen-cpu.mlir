// REQUIRES: x86
// RUN: ruda-opt %s -p 'coarsen{arch=skylake-avx512},simplify' | filecheck %s
// RUN: ruda-opt %s -p 'coarsen{arch=haswell},simplify' | filecheck %s --check-prefix AVX2

// CHECK-LABEL: @copy
// CHECK-SAME: threads(1, 1, 1) grid(floordiv(add(extent(0), 1023), 1024))
// CHECK: kir.while
// CHECK: %[[V:[0-9]+]] = kir.load %x[%[[I:[0-9]+]]] if %[[M:[0-9]+]] : vector<16xf32>
// CHECK-NEXT: kir.store %y[%[[I]]], %[[V]] if %[[M]]
// Masks are dear without AVX-512, so whole vectors go round them.
// AVX2-LABEL: @copy
// AVX2: kir.load %x[%{{[0-9]+}}] : vector<8xf32>
// AVX2: else
// AVX2-NEXT: kir.load %x[%{{[0-9]+}}] if
kir.kernel @copy(%x: !kir.buffer<?xf32, unit 0>, %y: !kir.buffer<?xf32, unit 0>) over(1) narrow {
  %i = kir.index position 0 : i32
  %v = kir.load %x[%i] : f32
  kir.store %y[%i], %v
}

// A clamped index is tested for being consecutive.
// CHECK-LABEL: @clamped
// CHECK: %[[OFFSETS:[0-9]+]] = kir.min {{.*}} : vector<16xi32>
// CHECK: %[[FIRST:[0-9]+]] = kir.extract %[[OFFSETS]]
// CHECK: kir.if
// CHECK-NEXT: kir.store %y[%[[FIRST]]]
// CHECK-NEXT: else
// CHECK-NEXT: kir.store %y[%[[OFFSETS]]]
kir.kernel @clamped(%y: !kir.buffer<?xi32>) over(1) narrow {
  %i = kir.index position 0 : i32
  %last = kir.host shape(y, 0) : i32
  %offset = kir.min %i, %last : i32
  kir.store %y[%offset], %i
}

// Lanes leave one by one, yet the counter and the load that it indexes stay scalar. Idle lanes divide by 1.
// CHECK-LABEL: @search
// CHECK: kir.while (%[[ACTIVE:[0-9]+]] = %{{[0-9]+}}, %[[J:[0-9]+]] = %zero,
// CHECK-NEXT: kir.load %x[%[[J]]] : i32
// CHECK: %[[SAFE:[0-9]+]] = kir.select %[[ACTIVE]]
// CHECK-NEXT: kir.rem %{{[0-9]+}}, %[[SAFE]]
// CHECK: kir.mask_bits
// CHECK: kir.condition
// CHECK-NEXT: kir.add %[[J]], %one : i32
kir.kernel @search(%x: !kir.buffer<?xi32, unit 0>, %y: !kir.buffer<?xi32, unit 0>) over(1) narrow {
  %i = kir.index position 0 : i32
  %zero = kir.const 0 : i32
  %one = kir.const 1 : i32
  %found = kir.while (%j = %zero) {
    %v = kir.load %x[%j] : i32
    %rest = kir.rem %v, %i : i32
    %more = kir.ne %rest, %zero : i1
    kir.condition %more (%j)
    %next = kir.add %j, %one : i32
    kir.yield (%next)
  }
  kir.store %y[%i], %found
}

// A lane that held this lock would wait for ever for the others to take it.
// CHECK-LABEL: @lock
// CHECK-NOT: vector
kir.kernel @lock(%x: !kir.buffer<?xi32>) over(1) narrow {
  %zero = kir.const 0 : i32
  %one = kir.const 1 : i32
  kir.while {
    %old = kir.atomic exchange %x[%zero], %one : i32
    %taken = kir.ne %old, %zero : i1
    kir.condition %taken
  }
  kir.atomic store %x[%zero], %zero
}

// A tile program is a block of its own, and the last axis is the fastest.
// CHECK-LABEL: @programs
// CHECK-SAME: blocks(1) threads(1, 1, 1) grid(mul(extent(0), extent(1)))
// CHECK: kir.host extent(1)
// CHECK-NOT: vector
kir.kernel @programs(%y: !kir.buffer<?xi32>) over(2) narrow tiles {
  %row = kir.index position 0 : i32
  %column = kir.index position 1 : i32
  kir.store %y[%row], %column
}

// Short rows do not share a vector if a loop would then gather, so the grid does not depend on whether they are short.
// CHECK-LABEL: @walks_a_row
// CHECK-SAME: grid(mul(floordiv(add(extent(1), 15), 16), extent(0)))
kir.kernel @walks_a_row(%x: !kir.buffer<?xi32, unit 0>, %y: !kir.buffer<?xi32, unit 0>) over(2) narrow {
  %i = kir.index position 0 : i32
  %j = kir.index position 1 : i32
  %zero = kir.const 0 : i32
  %found = kir.while (%k = %i) {
    %more = kir.ne %k, %zero : i1
    kir.condition %more (%k)
    %next = kir.load %x[%k] : i32
    kir.yield (%next)
  }
  kir.store %y[%j], %found
}
