// RUN: ruda-opt %s -p stop-failed,simplify | filecheck %s

// CHECK-LABEL: @straight
// CHECK:      kir.store %x[%i], %i{{$}}
// CHECK-NEXT: kir.check
// CHECK-NEXT: kir.store %y[%i], %i if %c
kir.kernel @straight(%x: !kir.tensor<?xi32>, %y: !kir.tensor<?xi32>) over(1) {
  %c = kir.host arg<bool>(c) : i1
  %i = kir.index position 0 : i32
  kir.store %x[%i], %i
  kir.check AssertionError %c ["no"]
  kir.store %y[%i], %i
}

// A failure in any round is remembered.
// CHECK-LABEL: @looped
// CHECK:      %[[SOUND:.*]] = kir.for
// CHECK:      kir.store %x[%i], %i if %[[SOUND]]
kir.kernel @looped(%x: !kir.tensor<?xi32>) over(1) {
  %i = kir.index position 0 : i32
  %zero = kir.const 0 : i32
  %one = kir.const 1 : i32
  kir.for %k = %zero to %i step %one {
    %c = kir.ne %k, %one : i1
    kir.check AssertionError %c ["no"]
  }
  kir.store %x[%i], %i
}
