// RUN: ruda-opt %s -p count-from-lowest | filecheck %s

// The unit axis never descends, and a shared array has no strides.
// CHECK:      %[[LAST:.*]] = kir.host mul(min(max(sub(0, stride(x, 0)), 0), 1), sub(shape(x, 0), 1)) : i64
// CHECK-NEXT: %[[ROW:.*]] = kir.sub %i, %[[LAST]] : i64
// CHECK-NEXT: %v = kir.load %x[%[[ROW]], %j] : f32
// CHECK-NEXT: kir.store %s[%j], %v
kir.kernel @k(%x: !kir.tensor<?x?xf32, unit 1>) blocks(1) threads(32, 1, 1) {
  %s = kir.alloc : !kir.tensor<32xf32, shared>
  %i = kir.index block 0 : i64
  %j = kir.index thread 0 : i64
  %v = kir.load %x[%i, %j] : f32
  kir.store %s[%j], %v
}
