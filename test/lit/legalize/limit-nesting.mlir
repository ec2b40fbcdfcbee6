// RUN: ruda-opt %s -p 'limit-nesting{deepest=2}' | filecheck %s
// RUN: ruda-opt %s -p 'limit-braces{deepest=2}' | filecheck %s

// CHECK-LABEL: @chain
kir.kernel @chain(%x: !kir.buffer<?xi32>) blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i32
  %a = kir.host arg<bool>(a) : i1
  // CHECK:      [[NOT_A:%\w+]] = kir.xor %a
  // CHECK:      [[V:%\w+]], [[B:%\w+]] = kir.if [[NOT_A]] {
  // CHECK-NEXT:   %v = kir.load
  // CHECK:      [[BOTH:%\w+]] = kir.and [[NOT_A]], [[B]]
  // CHECK-NEXT: kir.if [[BOTH]] {
  // CHECK-NEXT:   %c = kir.eq [[V]], %i
  // CHECK-NEXT:   kir.if %c {
  kir.if %a {
    kir.store %x[%i], %i
  } else {
    %v = kir.load %x[%i] : i32
    %b = kir.lt %v, %i : i1
    kir.if %b {
      %c = kir.eq %v, %i : i1
      kir.if %c {
        kir.store %x[%v], %i
      }
    }
  }
}
