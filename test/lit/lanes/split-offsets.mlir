// RUN: ruda-opt %s -p split-offsets,simplify | filecheck %s
// RUN: sed 's/ narrow {/ {/' %s | ruda-opt -p split-offsets,simplify | filecheck %s --check-prefix=WIDE

// WIDE-NOT: i64

// CHECK:      %[[STEPS:[0-9]+]] = kir.lanes [1, 129] : vector<2xi64>
// CHECK:      %[[SUM:[0-9]+]] = kir.add %row, %column
// CHECK-NEXT: %[[LONG:[0-9]+]] = kir.cast %[[SUM]] : vector<2xi64>
// CHECK-NEXT: %[[AT:[0-9]+]] = kir.add %[[LONG]], %[[STEPS]]
// CHECK-NEXT: kir.load %x[%[[AT]]]
// Without so large a constant, the rest might not fit.
// CHECK:      kir.store %y[%distant]
kir.kernel @rows(%x: !kir.buffer<?xf32>, %y: !kir.buffer<?xf32>) blocks(1) threads(128, 1, 1) narrow {
  %t = kir.index thread 0 : i32
  %first = kir.host stride(x, 0) : i32
  %row = kir.pack %first : vector<2xi32>
  %column = kir.pack %t : vector<2xi32>
  %steps = kir.lanes [0, 128] : vector<2xi32>
  %columns = kir.add %column, %steps : vector<2xi32>
  %here = kir.add %row, %columns : vector<2xi32>
  %one = kir.const 1 : vector<2xi32>
  %next = kir.add %here, %one : vector<2xi32>
  %v = kir.load %x[%next] : vector<2xf32>
  %far = kir.const 2000000000 : vector<2xi32>
  %distant = kir.add %here, %far : vector<2xi32>
  kir.store %y[%distant], %v
}
