// RUN: ruda-opt %s -p 'split-values{target=wgsl arch=web},simplify' | filecheck %s

// CHECK-LABEL: @narrow
kir.kernel @narrow(%x: !kir.buffer<?xi32>) blocks(1) threads(32, 1, 1) {
  // CHECK:      %[[A:\w+]] = kir.host arg<i8>(a) : i32
  // CHECK:      [[SUM:%\w+]] = kir.add %[[A]], %[[A]] : i32
  // CHECK-NEXT: [[UP:%\w+]] = kir.shl [[SUM]]
  // CHECK-NEXT: [[WRAPPED:%\w+]] = kir.shr [[UP]]
  // CHECK-NEXT: kir.store %x[%i], [[WRAPPED]]
  %i = kir.index thread 0 : i32
  %a = kir.host arg<i8>(a) : i8
  %sum = kir.add %a, %a : i8
  %wide = kir.cast %sum : i32
  kir.store %x[%i], %wide
}

// CHECK-LABEL: @carried
kir.kernel @carried(%x: !kir.buffer<?xi32>) blocks(1) threads(32, 1, 1) {
  // CHECK-NOT: : i64
  // CHECK:     kir.host cast<u32>(floordiv(arg(n), 4294967296)) : ui32
  // CHECK:     kir.while ([[LOW:%\w+]] = {{%\w+}}, [[HIGH:%\w+]] = {{%\w+}}) {
  // CHECK:       [[SUM:%\w+]] = kir.add [[LOW]], [[LOW]] : ui32
  // CHECK:       kir.lt [[SUM]], [[LOW]] : i1
  // CHECK-NOT: : i64
  %i = kir.index thread 0 : i32
  %n = kir.host arg(n) : i64
  %one = kir.const 1 : i64
  %r = kir.while (%a = %one) {
    %more = kir.lt %a, %n : i1
    kir.condition %more (%a)
    %twice = kir.add %a, %a : i64
    kir.yield (%twice)
  }
  %low = kir.cast %r : i32
  kir.store %x[%i], %low
}
