// RUN: ruda-opt %s -p pin-shorts | filecheck %s

// CHECK-LABEL: @negated
kir.kernel @negated() blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i32
  // CHECK:      %short = kir.cast %i : i16
  // CHECK:      [[SHORT:%\w+]] = kir.xor %short
  // CHECK-NEXT: %minus = kir.neg [[SHORT]]
  // CHECK-NEXT: kir.host 0 : ui32
  // CHECK:      [[MINUS:%\w+]] = kir.xor %minus
  // CHECK-NEXT: %wide = kir.cast [[MINUS]] : i32
  %short = kir.cast %i : i16
  %minus = kir.neg %short : i16
  %wide = kir.cast %minus : i32
  // CHECK-NEXT: %bits = kir.cast %i : ui16
  // CHECK-NEXT: kir.bitcast %bits : f16
  %bits = kir.cast %i : ui16
  %half = kir.bitcast %bits : f16
}
