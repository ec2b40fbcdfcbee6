// RUN: sed 's/f16/f32/g' %S/Inputs/matmul.ir | ruda-opt %SCHEDULE(sm_75, slice-products) | filecheck %s
// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_80, slice-products) | filecheck %s --check-prefix=WHOLE
// RUN: ruda-opt %s %SCHEDULE(sm_75, slice-products) | filecheck %s --check-prefix=ALONE

// CHECK:      %[[ROUNDS:.*]] = kir.floordiv
// CHECK:      %[[SLICES:.*]] = kir.mul %[[ROUNDS]]
// CHECK:      kir.for %k = %{{.*}} to %[[SLICES]]
// CHECK-NOT:    kir.for
// CHECK:        kir.mod %k
// CHECK:        tile.load %a{{.*}} : !kir.tile<128x16xf32>
// CHECK:        tile.load %b{{.*}} : !kir.tile<16x256xf32>
// CHECK-NEXT:   tile.mma

// WHOLE: tile.load %a{{.*}} : !kir.tile<128x64xf16>

// What computes a factor is sliced with it.
// ALONE:      kir.for %[[K:[0-9]+]] =
// ALONE:        %[[FIRST:.*]] = kir.add %[[K]], %one
// ALONE-NEXT:   tile.load %a[{{.*}}, %[[FIRST]] by {{.*}} : !kir.tile<128x16xf32>
// ALONE-NEXT:   kir.neg {{.*}} : !kir.tile<128x16xf32>
// ALONE-NEXT:   tile.transpose {{.*}} : !kir.tile<16x128xf32>
// ALONE-NEXT:   tile.mma
kir.kernel @deep(%a: !kir.tensor<?x?xf32, unit 1>, %c: !kir.tensor<?x?xf32, unit 1>) over(2) narrow aligned tiles {
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %fill = kir.const 0.0 : f32
  %none = kir.const 0.0 : !kir.tile<128x128xf32>
  %m = kir.host shape(a, 0) : i64
  %n = kir.host shape(a, 1) : i64
  %x = tile.load %a[%zero by %one in %zero to %m, %one by %one in %zero to %n], %fill : !kir.tile<128x256xf32>
  %y = kir.neg %x : !kir.tile<128x256xf32>
  %z = tile.transpose %y [1, 0] : !kir.tile<256x128xf32>
  %sum = tile.mma %y, %z, %none : !kir.tile<128x128xf32>
  tile.store %c[%zero by %one in %zero to %m, %zero by %one in %zero to %m], %sum
}
