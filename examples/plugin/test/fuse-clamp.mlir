// RUN: ruda-opt %s -p fuse-clamp | filecheck %s
// RUN: ruda-opt %s -p fuse-clamp | ruda-opt | filecheck %s
// RUN: ruda-opt %s -t plainpy | filecheck %s --check-prefix=PYTHON

// CHECK-LABEL: kir.kernel @clamp
// CHECK:       %x = kir.load
// CHECK-NEXT:  %[[CLAMPED:.*]] = plainpy.clamp %x, %low, %high : i32
// CHECK-NEXT:  kir.store %t[%i], %[[CLAMPED]]
// PYTHON-LABEL: def ruda_clamp(
// PYTHON:       = min(max(v{{[0-9]+}}, v{{[0-9]+}}), v{{[0-9]+}})
kir.kernel @clamp(%t: !kir.tensor<?xi32, unit 0>) blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i64
  %low = kir.const 0 : i32
  %high = kir.const 255 : i32
  %x = kir.load %t[%i] : i32
  %raised = kir.max %x, %low : i32
  %y = kir.min %high, %raised : i32
  kir.store %t[%i], %y
}

// The maximum is needed for its own sake, so it stays.
// CHECK-LABEL: kir.kernel @used_twice
// CHECK-NOT:   plainpy.clamp
// CHECK:       kir.max
// CHECK-NEXT:  kir.min
kir.kernel @used_twice(%t: !kir.tensor<?xi32, unit 0>) blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i64
  %low = kir.const 0 : i32
  %high = kir.const 255 : i32
  %x = kir.load %t[%i] : i32
  %raised = kir.max %x, %low : i32
  %y = kir.min %raised, %high : i32
  %sum = kir.add %y, %raised : i32
  kir.store %t[%i], %sum
}
