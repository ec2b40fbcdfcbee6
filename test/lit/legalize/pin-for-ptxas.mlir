// RUN: ruda-opt %s -p pin-for-ptxas | filecheck %s

// CHECK-LABEL: @shifts
kir.kernel @shifts() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<i64>(x) : i64
  %y = kir.host arg<i64>(y) : i64
  %eight = kir.const 8 : i64
  %rest = kir.const 56 : i64
  // CHECK:      [[X:%\w+]] = kir.xor %x
  // CHECK-NEXT: %high = kir.shl [[X]], %eight
  // CHECK-NEXT: %low = kir.shr %x, %rest
  %high = kir.shl %x, %eight : i64
  %low = kir.shr %x, %rest : i64
  // Nothing reads the top of this one.
  // CHECK-NEXT: %scaled = kir.mul %y, %eight
  %scaled = kir.mul %y, %eight : i64
}

// CHECK-LABEL: @starts
kir.kernel @starts() blocks(1) threads(32, 1, 1) {
  %goes_on = kir.host arg<bool>(more) : i1
  %largest = kir.const 2147483647 : i32
  %one = kir.const 1 : i32
  // CHECK:      [[START:%\w+]] = kir.xor {{.*}}%largest
  // CHECK-NEXT: kir.while (%a = [[START]], %b = %one)
  kir.while (%a = %largest, %b = %one) {
    kir.condition %goes_on ()
    %c = kir.neg %a : i32
    kir.yield (%c, %b)
  }
}

// CHECK-LABEL: @limits
kir.kernel @limits() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<i16>(x) : i16
  %seven = kir.const 7 : i16
  // CHECK:      [[LIMIT:%\w+]] = kir.xor {{.*}}%seven
  // CHECK-NEXT: %least = kir.min %x, [[LIMIT]]
  %least = kir.min %x, %seven : i16
  // CHECK:      [[OTHER:%\w+]] = kir.xor {{.*}}%seven
  // CHECK-NEXT: %chosen = kir.select %is_less, %x, [[OTHER]]
  %is_less = kir.lt %x, %seven : i1
  %chosen = kir.select %is_less, %x, %seven : i16
}
