// RUN: ruda-opt %s -p unmask-loads | filecheck %s

kir.kernel @runs(%x: !kir.buffer<?xf16>, %y: !kir.buffer<?xf16>) blocks(1) threads(32, 1, 1) {
  %at = kir.lanes [0, 64] : vector<2xi32>
  %wanted = kir.lanes [1, 0] : vector<2xi1>
  // CHECK:      [[SAFE:%\w+]] = kir.select %wanted, %at
  // CHECK-NEXT: %v = kir.load %x[[[SAFE]]] align 16
  // CHECK-NEXT: kir.barrier
  // CHECK:      kir.select {{.*}} : vector<8xui32>
  // CHECK-NEXT: [[ZEROED:%\w+]] = kir.repack
  // CHECK-NEXT: kir.store %y[%at], [[ZEROED]]
  %v = kir.load %x[%at] if %wanted align 16 : vector<16xf16>
  kir.barrier
  kir.store %y[%at], %v align 16
  // Another thread may be writing the start of this one.
  // CHECK-NEXT: kir.load %y[%at] if %wanted
  %written = kir.load %y[%at] if %wanted align 16 : vector<16xf16>
}
