// RUN: ruda-opt %s -p pin-floats,pin-casts | filecheck %s

// CHECK-LABEL: @exact
kir.kernel @exact() blocks(1) threads(32, 1, 1) {
  // CHECK: [[ZERO:%\w+]] = kir.host 0 : ui32
  %x = kir.host arg<f32>(x) : f32
  %c = kir.const 12582912.0 : f32
  // A product may still fuse with its sum.
  // CHECK:      %product = kir.mul
  // CHECK-NEXT: %sum = kir.add %product, %c
  %product = kir.mul %x, %x : f32
  %sum = kir.add %product, %c : f32
  // CHECK-NEXT: [[BITS:%\w+]] = kir.bitcast %sum : ui32
  // CHECK-NEXT: [[SAME:%\w+]] = kir.xor [[BITS]], [[ZERO]]
  // CHECK-NEXT: [[PINNED:%\w+]] = kir.bitcast [[SAME]] : f32
  // CHECK-NEXT: kir.sub [[PINNED]], %c
  %whole = kir.sub %sum, %c : f32
  // CHECK-NOT: kir.ne
  // CHECK:     kir.lt {{.*}} : i1
  %nan = kir.ne %x, %x : i1
}

// CHECK-LABEL: @third
kir.kernel @third() blocks(1) threads(32, 1, 1) {
  %x = kir.host arg<f64>(x) : f64
  %three = kir.const 3.0 : f64
  // CHECK:      kir.xor
  // CHECK-NEXT: [[DIVISOR:%\w+]] = kir.bitcast {{%\w+}} : f64
  // CHECK-NEXT: kir.div %x, [[DIVISOR]]
  %third = kir.div %x, %three : f64
}

// CHECK-LABEL: @there_and_back
kir.kernel @there_and_back(%out: !kir.buffer<?xf16>) blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i32
  %x = kir.host arg<f32>(x) : f32
  // CHECK:      %stored = kir.cast %x : f16
  // CHECK-NEXT: kir.store %out[%i], %stored
  %stored = kir.cast %x : f16
  kir.store %out[%i], %stored
  // CHECK:      kir.xor
  // CHECK-NEXT: [[HIDDEN:%\w+]] = kir.bitcast {{%\w+}} : f16
  // CHECK-NEXT: kir.cast [[HIDDEN]] : f32
  %half = kir.cast %x : f16
  %back = kir.cast %half : f32
}

// CHECK-LABEL: @fast
kir.kernel @fast() blocks(1) threads(32, 1, 1) fast_math {
  %x = kir.host arg<f32>(x) : f32
  // CHECK: kir.sub %sum, %x
  %sum = kir.add %x, %x : f32
  %back = kir.sub %sum, %x : f32
}
