// RUN: ruda-opt %s -p 'stage-products{target=spirv arch="vulkan+i8+i16+i64+f16+layout+shared22592+mma_f16_f32_16x16x16"}' | filecheck %s
// RUN: sed 's/%row = .*/%row = kir.const 0 : i32/' %s | ruda-opt -p 'stage-products{target=spirv arch="vulkan+i8+i16+i64+f16+layout+shared22592+mma_f16_f32_16x16x16"}' | filecheck %s --check-prefix=EXACT

// The whole factors and the sums' scratch fill shared memory exactly, but the atomic's result will need a cell of it.
// CHECK:     kir.remark "this product takes K in slices of 32
// EXACT-NOT: kir.remark
// EXACT:     tile.product
kir.kernel @queued(%a: !kir.tensor<?x?xf16, unit 1>, %c: !kir.tensor<?x?xf32, unit 1>, %next: !kir.tensor<?xi32>) over(1) tiles warps(4) {
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %n = kir.const 4096 : i64
  %step = kir.const 64 : i32
  %fill = kir.const 0.0 : f16
  %none = kir.const 0.0 : !kir.tile<64x64xf32>
  %row = kir.atomic add %next[%zero], %step : i32
  %first = kir.cast %row : i64
  %x = tile.load %a[%first by %one in %zero to %n, %zero by %one in %zero to %n], %fill : !kir.tile<64x64xf16>
  %y = tile.load %a[%zero by %one in %zero to %n, %zero by %one in %zero to %n], %fill : !kir.tile<64x64xf16>
  %sum = tile.mma %x, %y, %none : !kir.tile<64x64xf32>
  tile.store %c[%first by %one in %zero to %n, %zero by %one in %zero to %n], %sum
}
