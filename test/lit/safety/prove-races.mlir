// RUN: ruda-opt %s -p 'prove-races{given="extent(0)=1","n=5"}' --split-input-file --verify-diagnostics | filecheck %s

// CHECK-LABEL: @any_launch
// CHECK-NOT: kir.require
kir.kernel @any_launch(%out: !kir.tensor<?xi64>) over(1) {
  %i = kir.index position 0 : i64
  kir.store %out[%i], %i
}

// -----

// CHECK-LABEL: @one_block
// CHECK-NEXT: kir.require eq(extent(0), 1) "the proof that it has no race needs this"
kir.kernel @one_block(%out: !kir.tensor<?xi64>) blocks(1) threads(64, 1, 1) {
  %t = kir.index thread 0 : i64
  %63 = kir.const 63 : i64
  %mirror = kir.sub %63, %t : i64
  %s = kir.alloc : !kir.tensor<64xi64, shared>
  kir.store %s[%t], %t
  kir.barrier
  %v = kir.load %s[%mirror] : i64
  kir.store %out[%t], %v
}

// -----

// CHECK-LABEL: @strided
// CHECK-NEXT: kir.require lt(0, arg(n))
kir.kernel @strided(%out: !kir.tensor<?xi64>) over(1) narrow {
  %i = kir.index position 0 : i64
  %n = kir.host arg(n) : i64
  %at = kir.mul %i, %n : i64
  kir.store %out[%at], %i
}

// -----

kir.kernel @no_barrier(%out: !kir.tensor<?xi64>) blocks(1) threads(64, 1, 1) {
  %t = kir.index thread 0 : i64
  %63 = kir.const 63 : i64
  %mirror = kir.sub %63, %t : i64
  %s = kir.alloc as "s" : !kir.tensor<64xi64, shared>
  // expected-error @+1 {{two threads use s[0] with no barrier between them}}
  kir.store %s[%t], %t
  // expected-error @+1 {{Put ruda.barrier() between the two lines}}
  %v = kir.load %s[%mirror] : i64
}

// -----

kir.kernel @scatter(%x: !kir.tensor<?xi64>, %out: !kir.tensor<?xi64>) blocks(1) threads(64, 1, 1) {
  %t = kir.index thread 0 : i64
  %at = kir.load %x[%t] : i64
  kir.atomic store %out[%at], %t
  kir.store %out[%at], %t unsafe
  // expected-error @+1 {{cannot prove that no two threads use one element of out}}
  %v = kir.load %out[%t] : i64
}

// -----

// CHECK-LABEL: @digit_between_quotient_and_remainder
// CHECK-NOT: kir.require
kir.kernel @digit_between_quotient_and_remainder(%out: !kir.tensor<?xi64>) blocks(1) threads(256, 1, 1) narrow {
  %b = kir.index block 0 : i64
  %t = kir.index thread 0 : i64
  %16 = kir.const 16 : i64
  %256 = kir.const 256 : i64
  %4096 = kir.const 4096 : i64
  %j = kir.floordiv %t, %16 : i64
  %own = kir.mod %t, %16 : i64
  %first = kir.mul %b, %16 : i64
  %line = kir.add %first, %own : i64
  %group = kir.floordiv %line, %256 : i64
  %low = kir.mod %line, %256 : i64
  %middle = kir.mul %j, %256 : i64
  %high = kir.mul %group, %4096 : i64
  %upper = kir.add %high, %middle : i64
  %at = kir.add %upper, %low : i64
  kir.store %out[%at], %t
}
