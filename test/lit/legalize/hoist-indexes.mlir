// RUN: ruda-opt %s -p hoist-indexes | filecheck %s
// RUN: sed "/^ *kir.barrier/d" %s | ruda-opt -p hoist-indexes | filecheck %s --check-prefix=PLAIN

// PLAIN:      kir.while
// PLAIN:        %row = kir.quot

// A load stays, and so does a division that a loop with no round must not make.
// CHECK:      %row = kir.quot %t, %eight
// CHECK-NEXT: %first = kir.mul %row, %n
// CHECK-NEXT: kir.while
// CHECK:        %share = kir.quot %t, %n
// CHECK-NEXT:   %v = kir.load %y[%share]
// CHECK-NEXT:   %twice = kir.add %v, %v
// CHECK-NEXT:   %at = kir.add %first, %k
kir.kernel @rounds(%y: !kir.buffer<?xi32>) blocks(1) threads(64, 1, 1) {
  %t = kir.index thread 0 : i32
  %n = kir.host shape(y, 0) : i32
  %zero = kir.const 0 : i32
  %eight = kir.const 8 : i32
  kir.while (%k = %zero) {
    %more = kir.lt %k, %n : i1
    kir.condition %more
    %row = kir.quot %t, %eight : i32
    %first = kir.mul %row, %n : i32
    %share = kir.quot %t, %n : i32
    %v = kir.load %y[%share] : i32
    %twice = kir.add %v, %v : i32
    %at = kir.add %first, %k : i32
    kir.barrier
    kir.store %y[%at], %twice
    %next = kir.add %k, %eight : i32
    kir.yield (%next)
  }
}
