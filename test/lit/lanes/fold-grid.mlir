// RUN: ruda-opt %s -p 'fold-grid{target=wgsl arch=web}' | filecheck %s

// CHECK-LABEL: @narrow{{.*}} blocks(2) threads(32, 1, 1) grid({{.*}}65535
kir.kernel @narrow(%x: !kir.buffer<?xi32>) blocks(1) threads(32, 1, 1) narrow {
  // CHECK:      kir.index block 1
  // CHECK:      [[NUMBER:%\w+]] = kir.add
  // CHECK:      [[TOTAL:%\w+]] = kir.host extent(0) : ui32
  // CHECK-NEXT: [[WANTED:%\w+]] = kir.lt {{%\w+}}, [[TOTAL]]
  // CHECK-NEXT: kir.if [[WANTED]] {
  // CHECK-NEXT:   kir.store %x[[[NUMBER]]], [[NUMBER]]
  %b = kir.index block 0 : i32
  kir.store %x[%b], %b
}

// CHECK-LABEL: @wide{{.*}} blocks(3)
kir.kernel @wide() blocks(1) threads(32, 1, 1) {
}
