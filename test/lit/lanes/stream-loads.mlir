// RUN: ruda-opt %s -p 'stream-loads{target=cuda}' | filecheck %s
// RUN: ruda-opt %s -t 'cuda{arch=sm_80}' | filecheck %s --check-prefix=CODE
// RUN: ruda-opt %s -t 'ptx{arch=sm_70 version="7.4"}' | filecheck %s --check-prefix=CODE

// CHECK-LABEL: @gathers
// CODE-LABEL:  ruda_gathers(
kir.kernel @gathers(%c: !kir.buffer<?xi32>, %w: !kir.buffer<?xf32>, %y: !kir.buffer<?xf32>) blocks(1) threads(32, 1, 1) legal {
  %t = kir.index thread 0 : i32
  %b = kir.index block 0 : i32
  %four = kir.const 4 : i32
  %many = kir.const 128 : i32
  %own = kir.mul %t, %four : i32
  %base = kir.mul %b, %many : i32
  %at = kir.add %base, %own : i32
  // CHECK:      kir.host floordiv(extent(0), 32768)
  // CHECK:      %js = kir.if
  // CHECK-NEXT: kir.load %c[%at] align 16 streamed
  // CHECK:      else
  // CHECK-NEXT: kir.load %c[%at] align 16 :
  %js = kir.load %c[%at] align 16 : vector<4xi32>
  // CHECK: kir.load %w[%at] align 16 streamed
  %once = kir.load %w[%at] align 16 : vector<4xf32>
  // Every block reads these.
  // CHECK: %common = kir.load %w[%own] align 16 :
  %common = kir.load %w[%own] align 16 : vector<4xf32>
  // CHECK: %half = kir.load %w[%at] align 8 :
  %half = kir.load %w[%at] align 8 : vector<2xf32>
  // CHECK: %written = kir.load %y[%at] align 16 :
  %written = kir.load %y[%at] align 16 : vector<4xf32>
  %j = kir.pick %js [0] : i32
  // CHECK: %gathered = kir.load %w[%j] align 16 :
  %gathered = kir.load %w[%j] align 16 : vector<4xf32>
  kir.store %y[%at], %gathered align 16
  // CODE: ld.global.nc.L1::no_allocate.v4.b32
  %marked = kir.load %w[%base] align 16 streamed : vector<4xf32>
  kir.store %y[%base], %marked align 16
}

// CHECK-LABEL: @copies
// CHECK-NOT:   streamed
kir.kernel @copies(%x: !kir.buffer<?xf32>, %y: !kir.buffer<?xf32>) blocks(1) threads(32, 1, 1) legal {
  %t = kir.index thread 0 : i32
  %b = kir.index block 0 : i32
  %four = kir.const 4 : i32
  %sum = kir.add %b, %t : i32
  %at = kir.mul %sum, %four : i32
  %v = kir.load %x[%at] align 16 : vector<4xf32>
  kir.store %y[%at], %v align 16
}
