// RUN: ruda-opt %s -p pin-for-ptxas | filecheck %s

// CHECK-LABEL: @far_right
kir.kernel @far_right() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<i64>(x) : i64
  %zero = kir.const 0 : i64
  %eight = kir.const 8 : i64
  %half = kir.const 32 : i64
  %rest = kir.const 56 : i64
  // CHECK:      %high = kir.shl %x, %eight
  // CHECK:      [[X:%\w+]] = kir.xor %x
  // CHECK-NEXT: %low = kir.shr [[X]], %rest
  %high = kir.shl %x, %eight : i64
  %low = kir.shr %x, %rest : i64
  // Nothing goes 56 bits left.
  // CHECK-NEXT: %row = kir.shr %x, %eight
  %row = kir.shr %x, %eight : i64
  // CHECK-NEXT: %word = kir.shr %x, %half
  %word = kir.shr %x, %half : i64
  // CHECK:      [[SIGNED:%\w+]] = kir.xor %x
  // CHECK-NEXT: %is_negative = kir.lt [[SIGNED]], %zero
  // CHECK-NEXT: %is_positive = kir.lt %zero, %x
  %is_negative = kir.lt %x, %zero : i1
  %is_positive = kir.lt %zero, %x : i1
}

// CHECK-LABEL: @far_left
kir.kernel @far_left() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<i64>(x) : i64
  %is_large = kir.host arg<bool>(large) : i1
  %eight = kir.const 8 : i64
  %power = kir.const 72057594037927936 : i64
  %factor = kir.select %is_large, %power, %x : i64
  // CHECK:      %high = kir.mul %x, %factor
  // CHECK:      [[X:%\w+]] = kir.xor %x
  // CHECK-NEXT: %low = kir.shr [[X]], %eight
  %high = kir.mul %x, %factor : i64
  %low = kir.shr %x, %eight : i64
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

// CHECK-LABEL: @negations
kir.kernel @negations() blocks(1) threads(32, 1, 1) {
  %goes_on = kir.host arg<bool>(more) : i1
  %x = kir.host arg<i32>(x) : i32
  %zero = kir.const 0 : i32
  %one = kir.const 1 : i32
  %largest = kir.const 2147483647 : i32
  // CHECK:      [[LANE:%\w+]] = kir.xor {{.*}}%largest
  // CHECK-NEXT: %pair = kir.pick [[LANE]], %x
  %pair = kir.pick %largest, %x [0, 1] : vector<2xi32>
  // CHECK-NEXT: %once = kir.neg %x
  %once = kir.neg %x : i32
  kir.while (%a = %x, %count = %zero, %b = %x) {
    kir.condition %goes_on ()
    // CHECK:      [[A:%\w+]] = kir.xor %a
    // CHECK-NEXT: %negated = kir.neg [[A]]
    %negated = kir.neg %a : i32
    // CHECK-NEXT: %rest = kir.sub %zero, %count
    %rest = kir.sub %zero, %count : i32
    // CHECK:      [[B:%\w+]] = kir.xor %b
    // CHECK-NEXT: %difference = kir.sub %x, [[B]]
    %difference = kir.sub %x, %b : i32
    %next = kir.add %count, %one : i32
    %sum = kir.add %difference, %rest : i32
    kir.yield (%negated, %next, %sum)
  }
}

// CHECK-LABEL: @limits
kir.kernel @limits() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<i16>(x) : i16
  %seven = kir.const 7 : i16
  // CHECK:      %least = kir.min %x, %seven
  // CHECK:      [[LEAST:%\w+]] = kir.xor %least
  // CHECK-NEXT: kir.eq [[LEAST]], %seven
  %least = kir.min %x, %seven : i16
  %is_limited = kir.eq %least, %seven : i1
  // CHECK:      %chosen = kir.select %is_less, %x, %seven
  // CHECK:      kir.xor %chosen
  %is_less = kir.lt %x, %seven : i1
  %chosen = kir.select %is_less, %x, %seven : i16
}

// CHECK-LABEL: @compared_both_ways
kir.kernel @compared_both_ways() blocks(1) threads(32, 1, 1) {
  %i = kir.host arg<i32>(i) : i32
  %n = kir.host arg<i32>(n) : i32
  %other = kir.host arg<u32>(other) : ui32
  %place = kir.cast %i : ui32
  %length = kir.cast %n : ui32
  // CHECK:      %is_less = kir.lt %i, %n
  // CHECK:      [[PLACE:%\w+]] = kir.xor %place
  // CHECK-NEXT: %is_within = kir.lt [[PLACE]], %length
  // CHECK-NEXT: %is_below = kir.lt %place, %other
  %is_less = kir.lt %i, %n : i1
  %is_within = kir.lt %place, %length : i1
  %is_below = kir.lt %place, %other : i1
}

// CHECK-LABEL: @nested_limits
kir.kernel @nested_limits() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<i32>(x) : i32
  %y = kir.host arg<i32>(y) : i32
  %z = kir.host arg<i32>(z) : i32
  // CHECK:      [[MINUS:%\w+]] = kir.xor %minus
  // CHECK-NEXT: %inner = kir.max %y, [[MINUS]]
  %minus = kir.neg %x : i32
  %inner = kir.max %y, %minus : i32
  %outer = kir.max %inner, %z : i32
  // A `min` of a `max` is not joined.
  // CHECK:      %gap = kir.sub %y, %x
  // CHECK-NEXT: %low = kir.max %z, %gap
  %gap = kir.sub %y, %x : i32
  %low = kir.max %z, %gap : i32
  %clamped = kir.min %low, %y : i32
}

// CHECK-LABEL: @minuses
kir.kernel @minuses() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<i32>(x) : i32
  %y = kir.host arg<i32>(y) : i32
  %z = kir.host arg<i32>(z) : i32
  %one = kir.const 1 : i32
  %ones = kir.const -1 : i32
  %factor = kir.const -2 : i32
  // CHECK:      [[PENALTY:%\w+]] = kir.xor %penalty
  // CHECK-NEXT: %double = kir.shl [[PENALTY]], %one
  %penalty = kir.mul %x, %factor : i32
  %double = kir.shl %penalty, %one : i32
  // CHECK:      [[MINUS:%\w+]] = kir.xor %minus
  // CHECK-NEXT: %product = kir.mul %x, %z
  // CHECK-NEXT: %inner = kir.max %double, [[MINUS]]
  // CHECK-NEXT: kir.max %inner, %product
  %others = kir.xor %y, %ones : i32
  %minus = kir.add %others, %one : i32
  %product = kir.mul %x, %z : i32
  %inner = kir.max %double, %minus : i32
  %outer = kir.max %inner, %product : i32
}

// CHECK-LABEL: @sizes
kir.kernel @sizes() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<i32>(x) : i32
  %y = kir.host arg<i32>(y) : i32
  // CHECK:      [[SIZE:%\w+]] = kir.xor %size
  // CHECK-NEXT: kir.lt [[SIZE]], %y
  %size = kir.abs %x : i32
  %is_small = kir.lt %size, %y : i1
  // CHECK:      [[MINUS:%\w+]] = kir.xor %minus
  // CHECK-NEXT: kir.max %x, [[MINUS]]
  %minus = kir.neg %x : i32
  %greater = kir.max %x, %minus : i32
  // Nothing compares the first, and the second never meets its operand.
  // CHECK-NEXT: %length = kir.abs %y
  // CHECK-NEXT: %back = kir.neg %y
  // CHECK-NEXT: kir.lt %back, %x
  %length = kir.abs %y : i32
  %back = kir.neg %y : i32
  %is_behind = kir.lt %back, %x : i1
}

// CHECK-LABEL: @sizes_by_other_means
kir.kernel @sizes_by_other_means() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<i32>(x) : i32
  %y = kir.host arg<i32>(y) : i32
  %top = kir.const 31 : i32
  %sign = kir.shr %x, %top : i32
  // CHECK:      [[TURNED:%\w+]] = kir.xor %turned
  // CHECK-NEXT: %size = kir.sub [[TURNED]], %sign
  // CHECK-NEXT: %mixed = kir.xor %y, %sign
  // CHECK-NEXT: kir.lt %size, %mixed
  %turned = kir.xor %x, %sign : i32
  %size = kir.sub %turned, %sign : i32
  %mixed = kir.xor %y, %sign : i32
  %is_small = kir.lt %size, %mixed : i1
  // CHECK:      [[BACK:%\w+]] = kir.xor %back
  // CHECK-NEXT: kir.max %forth, [[BACK]]
  %forth = kir.sub %x, %y : i32
  %back = kir.sub %y, %x : i32
  %distance = kir.max %forth, %back : i32
}

// CHECK-LABEL: @high_words
kir.kernel @high_words() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<u32>(x) : ui32
  %y = kir.host arg<u32>(y) : ui32
  // CHECK:      %first = kir.mulhi %x, %x
  // CHECK-NEXT: %start = kir.mul %first, %y
  %first = kir.mulhi %x, %x : ui32
  %start = kir.mul %first, %y : ui32
  kir.while (%value = %start) {
    %is_large = kir.lt %x, %value : i1
    kir.condition %is_large ()
    // CHECK:      [[HIGH:%\w+]] = kir.xor %high
    // CHECK-NEXT: kir.mul [[HIGH]], %y
    %high = kir.mulhi %value, %x : ui32
    %product = kir.mul %high, %y : ui32
    kir.yield (%product)
  }
}

// CHECK-LABEL: @complements
kir.kernel @complements() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<i32>(x) : i32
  %y = kir.host arg<i32>(y) : i32
  %ones = kir.const -1 : i32
  %five = kir.const 5 : i32
  %others = kir.xor %x, %ones : i32
  // CHECK:      %others = kir.xor %x, %ones
  // CHECK:      [[X:%\w+]] = kir.xor %x
  // CHECK-NEXT: kir.eq [[X]], %five
  // CHECK-NEXT: kir.eq %y, %five
  // CHECK-NEXT: kir.eq %x, %y
  %is_five = kir.eq %x, %five : i1
  %is_also_five = kir.eq %y, %five : i1
  %are_equal = kir.eq %x, %y : i1
}
