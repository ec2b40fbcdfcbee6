// RUN: ruda-opt %s -p assign-layouts | filecheck %s
// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_90a, assign-layouts) | filecheck %s --check-prefix=PRODUCT
// RUN: sed 's/    kir.yield/    tile.store %out[%k by %one in %zero to %bk, %col by %one in %zero to %bn], %y\n&/; s/, %c: /, %out: !kir.tensor<?x?xf16, unit 0>&/' %S/Inputs/matmul.ir | ruda-opt %SCHEDULE(sm_90a, assign-layouts) | filecheck %s --check-prefix=BOTH

// What the copy engine loads is never in registers.
// PRODUCT: %x = tile.load {{.*}} : !kir.tile<128x64xf16>
// PRODUCT: tile.product {{.*}} registers [(2, 1, 1), (2, 0, 8), (32, 1, 8)] threads [(2, 1, 2), (2, 1, 4), (2, 0, 1), (2, 0, 2), (2, 0, 4), (2, 0, 16), (2, 0, 32), (2, 0, 64)]>

// A factor that the threads need too is loaded twice.
// BOTH:      %[[COPIED:.*]] = tile.load %b{{.*}} : !kir.tile<64x256xf16>
// BOTH-NEXT: tile.load %b{{.*}} : !kir.tile<64x256xf16, registers
// BOTH:      tile.stage {{.*}}, %[[COPIED]]{{$}}

// CHECK-LABEL: @sum
// CHECK: %t = tile.load {{.*}} registers [(4, 0, 1), (2, 0, 128)] threads [(2, 0, 4), (2, 0, 8), (2, 0, 16), (2, 0, 32), (2, 0, 64)]>
// CHECK: tile.reduce {{.*}} registers [] threads [(2), (2), (2), (2), (2)]>
kir.kernel @sum(%x: !kir.tensor<?xf32, unit 0>) over(1) aligned tiles warps(1) {
  kir.require eq(mod(shape(x, 0), 4), 0) ""
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %n = kir.host shape(x, 0) : i64
  %fill = kir.const 0.0 : f32
  %t = tile.load %x[%zero by %one in %zero to %n], %fill : !kir.tile<256xf32>
  %total = tile.reduce %t [add, 0] : !kir.tile<1xf32>
  tile.store %x[%zero by %one in %zero to %n], %total
}

// Both accesses keep their lanes along the unit axis, so the tile crosses over between them.
// CHECK-LABEL: @crossed
// CHECK:      %t = tile.load {{.*}} threads [(2, 1, 1),
// CHECK-NEXT: %[[OTHER:.*]] = tile.convert %t {{.*}} threads [(2, 0, 1),
// CHECK-NEXT: tile.store %y[{{.*}}], %[[OTHER]]
kir.kernel @crossed(%x: !kir.tensor<?x?xf32, unit 1>, %y: !kir.tensor<?x?xf32, unit 0>) over(1) tiles warps(1) {
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %n = kir.host shape(x, 0) : i64
  %fill = kir.const 0.0 : f32
  %t = tile.load %x[%zero by %one in %zero to %n, %zero by %one in %zero to %n], %fill : !kir.tile<32x32xf32>
  tile.store %y[%zero by %one in %zero to %n, %zero by %one in %zero to %n], %t
}

// Warps lie along the axis that is kept, so no sum leaves its thread.
// CHECK-LABEL: @columns
// CHECK: %t = tile.load {{.*}} registers [(4, 0, 1)] threads [{{.*}} (2, 1, 16), (2, 1, 32)]>
kir.kernel @columns(%x: !kir.tensor<?x?xf32, unit 1>) over(1) tiles warps(2) {
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %n = kir.host shape(x, 0) : i64
  %fill = kir.const 0.0 : f32
  %t = tile.load %x[%zero by %one in %zero to %n, %zero by %one in %zero to %n], %fill : !kir.tile<4x64xf32>
  %total = tile.reduce %t [add, 0] : !kir.tile<1x64xf32>
  tile.store %x[%zero by %one in %zero to %n, %zero by %one in %zero to %n], %total
}

// A thread holds neighbours along a scan's axis, whether or not memory has them side by side.
// CHECK-LABEL: @scans
// CHECK: tile.scan {{.*}} registers [(4, 0, 1)] threads [{{.*}} (2, 1, 16), (2, 0, 4)]>
// CHECK: tile.convert %row
// CHECK: tile.scan {{.*}} registers [(4, 1, 1), (2, 1, 256)]
kir.kernel @scans(%x: !kir.tensor<?x?xf32, unit 1>) over(1) tiles warps(2) {
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %n = kir.host shape(x, 0) : i64
  %fill = kir.const 0.0 : f32
  %t = tile.load %x[%zero by %one in %zero to %n, %zero by %one in %zero to %n], %fill : !kir.tile<8x32xf32>
  %down = tile.scan %t [add, 0] : !kir.tile<8x32xf32>
  tile.store %x[%zero by %one in %zero to %n, %zero by %one in %zero to %n], %down
  %row = tile.load %x[%zero by %one in %zero to %n, %zero by %one in %zero to %n], %fill : !kir.tile<1x512xf32>
  %along = tile.scan %row [add, 1] : !kir.tile<1x512xf32>
  tile.store %x[%zero by %one in %zero to %n, %zero by %one in %zero to %n], %along
}
