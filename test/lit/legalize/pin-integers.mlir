// RUN: ruda-opt %s -p pin-integers | filecheck %s

// CHECK-LABEL: @results
kir.kernel @results() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<i64>(x) : i64
  %f = kir.host arg<f32>(f) : f32
  // CHECK:      [[REST:%\w+]] = kir.xor %rest
  // CHECK-NEXT: kir.add [[REST]], %x
  %rest = kir.rem %x, %x : i64
  %sum = kir.add %rest, %x : i64
  // CHECK:      [[WHOLE:%\w+]] = kir.xor %whole
  // CHECK-NEXT: kir.cast [[WHOLE]] : i32
  %whole = kir.cast_in_range %f : i64
  %low = kir.cast %whole : i32
}

// CHECK-LABEL: @operands
kir.kernel @operands() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<i64>(x) : i64
  %byte = kir.host arg<i8>(y) : i8
  %power = kir.const 2147483648 : i64
  %top = kir.const 63 : i64
  // CHECK:      [[FACTOR:%\w+]] = kir.xor %x
  // CHECK-NEXT: %product = kir.mul [[FACTOR]], %power
  // CHECK-NEXT: %plain = kir.mul %x, %top
  %product = kir.mul %x, %power : i64
  %plain = kir.mul %x, %top : i64
  // CHECK:      [[WORD:%\w+]] = kir.xor %word
  // CHECK-NEXT: kir.cast [[WORD]] : f32
  %word = kir.cast %byte : ui32
  %real = kir.cast %word : f32
  // CHECK:      [[RAISED:%\w+]] = kir.xor %raised
  // CHECK-NEXT: kir.shr [[RAISED]], %top
  %raised = kir.shl %x, %top : i64
  %sign = kir.shr %raised, %top : i64
}

// CHECK-LABEL: @choices
kir.kernel @choices() blocks(1) threads(32, 1, 1) {
  %a = kir.host arg<u64>(a) : ui64
  %b = kir.host arg<u64>(b) : ui64
  // CHECK:      %is_less = kir.lt %a, %b
  // CHECK-NEXT: [[B:%\w+]] = kir.xor %b
  // CHECK-NEXT: %is_more = kir.lt [[B]], %a
  %is_less = kir.lt %a, %b : i1
  %is_more = kir.lt %b, %a : i1
  // CHECK:      [[DIFFERENCE:%\w+]] = kir.xor %difference
  // CHECK-NEXT: kir.select %is_more, [[DIFFERENCE]], %b
  %difference = kir.sub %a, %b : ui64
  %stopped = kir.select %is_more, %difference, %b : ui64
}

// CHECK-LABEL: @outcomes
kir.kernel @outcomes() blocks(1) threads(32, 1, 1) {
  %is_more = kir.host arg<bool>(more) : i1
  %is_less = kir.host arg<bool>(less) : i1
  %below = kir.const -1 : i32
  %above = kir.const 1 : i32
  %more = kir.cast %is_more : i32
  %less = kir.cast %is_less : i32
  // CHECK:      [[LESS:%\w+]] = kir.xor %less
  // CHECK-NEXT: %difference = kir.sub %more, [[LESS]]
  // CHECK-NEXT: %counted = kir.add %less, %more
  %difference = kir.sub %more, %less : i32
  %counted = kir.add %less, %more : i32
  // CHECK:      [[MINUS:%\w+]] = kir.xor %minus
  // CHECK-NEXT: kir.or %more, [[MINUS]]
  %minus = kir.neg %less : i32
  %either = kir.or %more, %minus : i32
  // CHECK:      [[MORE:%\w+]] = kir.xor %more
  // CHECK-NEXT: kir.select %is_less, %below, [[MORE]]
  %choice = kir.select %is_less, %below, %more : i32
  // CHECK-NEXT: %side = kir.select %is_more, %above, %below
  // CHECK:      [[SIDE:%\w+]] = kir.xor %side
  // CHECK-NEXT: kir.select %is_less, [[SIDE]], %above
  %side = kir.select %is_more, %above, %below : i32
  %choices = kir.select %is_less, %side, %above : i32
}

// CHECK-LABEL: @carried
kir.kernel @carried() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<i64>(x) : i64
  %goes_on = kir.host arg<bool>(more) : i1
  %power = kir.const 2147483648 : i64
  kir.while (%factor = %power) {
    kir.condition %goes_on ()
    // CHECK:      [[X:%\w+]] = kir.xor %x
    // CHECK-NEXT: %product = kir.mul [[X]], %factor
    %product = kir.mul %x, %factor : i64
    kir.yield (%x)
  }
}

// CHECK-LABEL: @bits
kir.kernel @bits() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<i64>(x) : i64
  %word = kir.host arg<u32>(w) : ui32
  %one = kir.const 1 : ui32
  %eight = kir.const 8 : ui32
  %limit = kir.const 2 : i64
  // CHECK:      [[WORD:%\w+]] = kir.xor %word
  // CHECK-NEXT: kir.popcount [[WORD]]
  %ones = kir.popcount %word : ui32
  // CHECK:      %odd = kir.and %word, %one
  // CHECK:      [[ONE:%\w+]] = kir.xor {{.*}}%one
  // CHECK-NEXT: kir.and %low, [[ONE]]
  %odd = kir.and %word, %one : ui32
  %low = kir.cast %x : ui32
  %lowest = kir.and %low, %one : ui32
  // CHECK:      [[BIT:%\w+]] = kir.xor %bit
  // CHECK-NEXT: kir.and [[BIT]], %low
  // CHECK-NEXT: kir.and %word, %low
  %is_set = kir.host arg<bool>(set) : i1
  %bit = kir.cast %is_set : ui32
  %by_a_bit = kir.and %bit, %low : ui32
  %by_a_word = kir.and %word, %low : ui32
  // CHECK:      [[DOWN:%\w+]] = kir.xor %down
  // CHECK-NEXT: kir.or %up, [[DOWN]]
  %up = kir.shl %word, %eight : ui32
  %down = kir.shr %word, %eight : ui32
  %swapped = kir.or %up, %down : ui32
  // CHECK:      [[DOUBLE:%\w+]] = kir.xor %double
  // CHECK-NEXT: kir.lt %limit, [[DOUBLE]]
  %double = kir.add %x, %x : i64
  %is_more = kir.lt %limit, %double : i1
}

// CHECK-LABEL: @stored
kir.kernel @stored() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<i64>(x) : i64
  %y = kir.host arg<i64>(y) : i64
  %word = kir.host arg<u32>(w) : ui32
  %first = kir.const 0 : i32
  %eight = kir.const 8 : ui32
  %limit = kir.const 2 : i64
  %longs = kir.alloc : !kir.buffer<1xi64, local>
  %words = kir.alloc : !kir.buffer<1xui32, local>
  kir.store %longs[%first], %x
  kir.store %words[%first], %eight
  %copy = kir.load %longs[%first] : i64
  %count = kir.load %words[%first] : ui32
  // CHECK:      %is_less = kir.lt %x, %y
  // CHECK:      [[Y:%\w+]] = kir.xor %y
  // CHECK-NEXT: %is_more = kir.lt [[Y]], %copy
  %is_less = kir.lt %x, %y : i1
  %is_more = kir.lt %y, %copy : i1
  // CHECK:      [[DOWN:%\w+]] = kir.xor %down
  // CHECK-NEXT: kir.or %up, [[DOWN]]
  %up = kir.shl %word, %count : ui32
  %down = kir.shr %word, %count : ui32
  %swapped = kir.or %up, %down : ui32
  // CHECK:      [[DOUBLE:%\w+]] = kir.xor %double
  // CHECK-NEXT: kir.lt %limit, [[DOUBLE]]
  // CHECK-NEXT: %sum = kir.add %y, %copy
  // CHECK-NEXT: kir.lt %limit, %sum
  %double = kir.add %x, %copy : i64
  %is_large = kir.lt %limit, %double : i1
  %sum = kir.add %y, %copy : i64
  %is_also_large = kir.lt %limit, %sum : i1
}
