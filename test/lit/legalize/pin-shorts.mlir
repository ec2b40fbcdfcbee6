// RUN: ruda-opt %s -p pin-shorts | filecheck %s

// CHECK-LABEL: @negated
kir.kernel @negated() blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i32
  // CHECK:      [[WORD:%\w+]] = kir.xor %i
  // CHECK-NEXT: %byte = kir.cast [[WORD]] : i8
  // CHECK-NEXT: %minus = kir.neg %byte
  // CHECK:      [[MINUS:%\w+]] = kir.xor %minus
  // CHECK-NEXT: %wide = kir.cast [[MINUS]] : i32
  %byte = kir.cast %i : i8
  %minus = kir.neg %byte : i8
  %wide = kir.cast %minus : i32
  // CHECK-NEXT: %bits = kir.cast %i : ui16
  // CHECK-NEXT: kir.bitcast %bits : f16
  %bits = kir.cast %i : ui16
  %half = kir.bitcast %bits : f16
}

// CHECK-LABEL: @swapped
kir.kernel @swapped() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<u16>(x) : ui16
  %eight = kir.const 8 : ui16
  // CHECK:      [[HIGH:%\w+]] = kir.xor %high
  // CHECK-NEXT: %low = kir.shr %x
  // CHECK-NEXT: kir.or [[HIGH]], %low
  %high = kir.shl %x, %eight : ui16
  %low = kir.shr %x, %eight : ui16
  %both = kir.or %high, %low : ui16
}

// However many values are hidden, they take few parameters.
// CHECK-LABEL:   @many
// CHECK-COUNT-8: kir.host 0 : ui32
// CHECK-NEXT:    %x0 = kir.host
kir.kernel @many() blocks(1) threads(32, 1, 1) {
  %x0 = kir.host arg<i8>(x) : i8
  %x1 = kir.neg %x0 : i8
  %x2 = kir.neg %x1 : i8
  %x3 = kir.neg %x2 : i8
  %x4 = kir.neg %x3 : i8
  %x5 = kir.neg %x4 : i8
  %x6 = kir.neg %x5 : i8
  %x7 = kir.neg %x6 : i8
  %x8 = kir.neg %x7 : i8
  %x9 = kir.neg %x8 : i8
  %x10 = kir.neg %x9 : i8
}

// The zero whose turn it is would cancel the one after the cast.
// CHECK-LABEL: @hidden_already
kir.kernel @hidden_already() blocks(1) threads(32, 1, 1) {
  %z0 = kir.host 0 : ui32
  %z1 = kir.host 0 : ui32
  %z2 = kir.host 0 : ui32
  %z3 = kir.host 0 : ui32
  %z4 = kir.host 0 : ui32
  %z5 = kir.host 0 : ui32
  %z6 = kir.host 0 : ui32
  %z7 = kir.host 0 : ui32
  %word = kir.index thread 0 : i32
  // CHECK:      kir.cast %z6 : i32
  // CHECK:      %zero = kir.cast %z7 : ui16
  %short = kir.cast %word : ui16
  %zero = kir.cast %z7 : ui16
  %hidden = kir.xor %short, %zero : ui16
}
