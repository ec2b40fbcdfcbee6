// REQUIRES: x86
// RUN: ruda-opt %s -p 'buffer-tiles{arch=znver4},simplify' --split-input-file --verify-diagnostics | filecheck %s
// RUN: ruda-opt %s -p 'buffer-tiles{arch=haswell},simplify' --split-input-file --verify-diagnostics | filecheck %s --check-prefix AVX2

// A chain from a tensor that is never written needs no array. It asks for the next program's windows as it goes.
// CHECK-LABEL: @fused
// CHECK-NOT: kir.alloc
// CHECK: kir.for
// CHECK: cpu.prefetch %x
// CHECK: cpu.prefetch %y
// CHECK: %[[X:.*]] = kir.if
// CHECK-NEXT: kir.load %x[%{{.*}}] : vector<16xf32>
// CHECK: kir.load %x[%{{.*}}] if %{{.*}} : vector<16xf32>
// CHECK: %[[SQUARE:.*]] = kir.mul %[[X]], %[[X]] : vector<16xf32>
// CHECK: kir.store %y[%{{.*}}], %[[SQUARE]]
// CHECK-NOT: kir.for
kir.kernel @fused(%x: !kir.tensor<?xf32, unit 0>, %y: !kir.tensor<?xf32, unit 0>) over(1) tiles {
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %side = kir.const 256 : i64
  %fill = kir.const 0.0 : f32
  %n = kir.host shape(x, 0) : i64
  %p = kir.index position 0 : i64
  %first = kir.mul %p, %side : i64
  %t = tile.load %x[%first by %one in %zero to %n], %fill : !kir.tile<256xf32>
  %square = kir.mul %t, %t : !kir.tile<256xf32>
  tile.store %y[%first by %one in %zero to %n], %square
}

// -----

// Both factors are converted as they are stored, and the accumulator is updated where it is.
// CHECK-LABEL: @product
// CHECK: %[[B:.*]] = kir.alloc at {{.*}} : !kir.tensor<2112xf32, shared>
// CHECK-NEXT: %[[A:.*]] = kir.alloc at {{.*}} : !kir.tensor<448xf32, shared>
// CHECK-NEXT: %[[SUMS:.*]] = kir.alloc at {{.*}} : !kir.tensor<832xf32, shared>
// CHECK-NOT: kir.alloc
// CHECK: kir.for %k = %zero to %n step %step {
// CHECK: kir.store %[[A]]
// CHECK: kir.store %[[B]]
// CHECK: cpu.prefetch
// CHECK-COUNT-4: kir.load %[[B]][%{{.*}}] : vector<16xf32>
// CHECK-COUNT-24: kir.fma
// CHECK-NEXT: kir.yield
// CHECK: kir.load %[[SUMS]]
// CHECK: kir.store %[[SUMS]]
// AVX2-LABEL: @product
// AVX2-COUNT-12: kir.fma {{.*}} : vector<8xf32>
// AVX2-NEXT: kir.yield
kir.kernel @product(%a: !kir.tensor<?x?xf16, unit 1>, %c: !kir.tensor<?x?xf32, unit 1>) over(1) tiles {
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %step = kir.const 32 : i64
  %fill = kir.const 0.0 : f16
  %n = kir.host shape(a, 1) : i64
  %none = kir.const 0.0 : !kir.tile<12x64xf32>
  %sum = kir.for %k = %zero to %n step %step (%acc = %none) {
    %x = tile.load %a[%zero by %one in %zero to %n, %k by %one in %zero to %n], %fill : !kir.tile<12x32xf16>
    %y = tile.load %a[%k by %one in %zero to %n, %zero by %one in %zero to %n], %fill : !kir.tile<32x64xf16>
    %more = tile.mma %x, %y, %acc : !kir.tile<12x64xf32>
    kir.yield (%more)
  }
  tile.store %c[%zero by %one in %zero to %n, %zero by %one in %zero to %n], %sum
}

// -----

// A tile that is read at other indexes cannot be updated in place, so it is made elsewhere and copied back.
// CHECK-LABEL: @mirrored
// CHECK: %[[NEW:.*]] = kir.alloc at
// CHECK-NEXT: %[[HOME:.*]] = kir.alloc at
// CHECK: kir.for %k
// CHECK-NEXT: kir.load %[[HOME]]
// CHECK-NEXT: kir.pick %{{.*}} [7, 6, 5, 4, 3, 2, 1, 0]
// CHECK-NEXT: kir.store %[[NEW]]
// CHECK-NEXT: kir.load %[[NEW]]
// CHECK-NEXT: kir.store %[[HOME]]
// CHECK-NEXT: }
kir.kernel @mirrored(%y: !kir.tensor<?xi64, unit 0>) over(1) tiles {
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %n = kir.host shape(y, 0) : i64
  %counting = tile.iota [0] : !kir.tile<8xi64>
  %last = kir.for %k = %zero to %n step %one (%t = %counting) {
    %turned = tile.slice %t [7, -1] : !kir.tile<8xi64>
    kir.yield (%turned)
  }
  tile.store %y[%zero by %one in %zero to %n], %last
}

// -----

// A map's loop runs in lanes, and a sum folds its vector in halves.
// CHECK-LABEL: @mapped
// CHECK: kir.while
// CHECK: kir.mask_bits
// CHECK: kir.pick %{{.*}} [2, 3] : vector<2xi64>
kir.kernel @mapped(%y: !kir.tensor<?xi64, unit 0>) over(1) tiles {
  %zero = kir.const 0 : i64
  %three = kir.const 3 : i64
  %counting = tile.iota [0] : !kir.tile<4xi64>
  %small = tile.map (%x = %counting) {
    %rest = kir.while (%v = %x) {
      %large = kir.le %three, %v : i1
      kir.condition %large (%v)
      %less = kir.sub %v, %three : i64
      kir.yield (%less)
    }
    kir.yield (%rest)
  }
  %sums = tile.reduce %small [add, 0] : !kir.tile<1xi64>
  %sum = tile.item %sums : i64
  kir.store %y[%zero], %sum
}

// -----

kir.kernel @huge(%y: !kir.tensor<?x?xi64, unit 1>) over(1) tiles {
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %counting = tile.iota [0] : !kir.tile<1024x1024xi64>
  // expected-error@+1 {{a tile of the shape (1024, 1024) does not fit}}
  %down = tile.scan %counting [add, 0] : !kir.tile<1024x1024xi64>
  %across = tile.scan %counting [add, 1] : !kir.tile<1024x1024xi64>
  %most = tile.scan %counting [max, 1] : !kir.tile<1024x1024xi64>
  %both = kir.add %down, %across : !kir.tile<1024x1024xi64>
  %sums = kir.add %both, %most : !kir.tile<1024x1024xi64>
  tile.store %y[%zero by %one in %zero to %one, %zero by %one in %zero to %one], %sums
}
