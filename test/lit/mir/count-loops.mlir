// RUN: ruda-opt %s -p count-loops,simplify | filecheck %s

// `for k in 0..n`, whose step LLVM has made a choice on the test.
// CHECK-LABEL: @chosen_step
// CHECK:      kir.for %[[K:.*]] = %{{.*}} to %n step
// CHECK-NEXT:   kir.store %x[%[[K]]], %[[K]]
kir.kernel @chosen_step(%x: !kir.tensor<?xi32>) over(1) {
  %n = kir.host arg<i32>(n) : i32
  %zero = kir.const 0 : i32
  kir.while (%k = %zero) {
    %more = kir.lt %k, %n : i1
    %step = kir.cast %more : i32
    %next = kir.add %k, %step : i32
    kir.condition %more
    kir.store %x[%k], %k
    kir.yield (%next)
  }
}

// A u32 may not fit an i32's range, so the range starts from the least i32.
// CHECK-LABEL: @fold
// CHECK:      kir.const -2147483648 : i32
// CHECK:      kir.for
// CHECK-NOT:  kir.while
kir.kernel @fold(%x: !kir.tensor<?xi32>) over(1) {
  %given = kir.host arg<u32>(n) : ui32
  %n = kir.cast %given : i32
  %zero = kir.const 0 : i32
  %one = kir.const 1 : i32
  %some = kir.ne %n, %zero : i1
  kir.if %some {
    kir.while (%k = %zero) {
      kir.store %x[%k], %k
      %next = kir.add %k, %one : i32
      %more = kir.ne %next, %n : i1
      kir.condition %more
      kir.yield (%next)
    }
  }
}

// With no test before it, this may go round 2**32 times.
// CHECK-LABEL: @unguarded
// CHECK:      kir.while
kir.kernel @unguarded(%x: !kir.tensor<?xi32>) over(1) {
  %n = kir.host arg<i32>(n) : i32
  %zero = kir.const 0 : i32
  %one = kir.const 1 : i32
  kir.while (%k = %zero) {
    kir.store %x[%k], %k
    %next = kir.add %k, %one : i32
    %more = kir.ne %next, %n : i1
    kir.condition %more
    kir.yield (%next)
  }
}

// This counter may wrap, which a range's does not.
// CHECK-LABEL: @may_wrap
// CHECK:      kir.while
kir.kernel @may_wrap(%x: !kir.tensor<?xi32>) over(1) {
  %n = kir.host arg<i32>(n) : i32
  %zero = kir.const 0 : i32
  %step = kir.const 7 : i32
  kir.while (%k = %zero) {
    %more = kir.lt %k, %n : i1
    kir.condition %more
    kir.store %x[%k], %k
    %next = kir.add %k, %step : i32
    kir.yield (%next)
  }
}
