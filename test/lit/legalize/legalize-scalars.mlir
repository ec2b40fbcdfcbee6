// RUN: ruda-opt %s -p 'legalize-scalars{target=ptx arch=sm_70 version="7.0"},simplify' | filecheck %s

// What the target spells stays.
// CHECK-LABEL: @native
// CHECK: kir.popcount
// CHECK-NEXT: kir.store
kir.kernel @native(%x: !kir.buffer<?xi32>) over(1) {
  %i = kir.index position 0 : i32
  %a = kir.load %x[%i] : i32
  %r = kir.popcount %a : i32
  kir.store %x[%i], %r
}

// Narrow floats compute in f32, and each op rounds.
// CHECK-LABEL: @widened
// CHECK: %[[WIDE:[0-9]+]] = kir.cast %a : vector<2xf32>
// CHECK-NEXT: %[[SUM:[0-9]+]] = kir.div %[[WIDE]], %[[WIDE]] : vector<2xf32>
// CHECK-NEXT: %[[R:[a-z0-9]+]] = kir.cast %[[SUM]] : vector<2xf16>
// CHECK-NEXT: kir.store %x[%i], %[[R]]
kir.kernel @widened(%x: !kir.buffer<?xf16>) over(1) {
  %i = kir.index position 0 : i32
  %a = kir.load %x[%i] : vector<2xf16>
  %r = kir.div %a, %a : vector<2xf16>
  kir.store %x[%i], %r
}

// Before sm_80 there is no conversion to bf16, so integers do the rounding.
// CHECK-LABEL: @bfloat
// CHECK: kir.bitcast %a : i32
// CHECK-NOT: kir.cast {{.*}} : bf16
// CHECK: kir.bitcast {{.*}} : bf16
kir.kernel @bfloat(%x: !kir.buffer<?xf32>, %y: !kir.buffer<?xbf16>) over(1) {
  %i = kir.index position 0 : i32
  %a = kir.load %x[%i] : f32
  %r = kir.cast %a : bf16
  kir.store %y[%i], %r
}

// A constant operand shortens an expansion.
// CHECK-LABEL: @constants
// CHECK: %[[THREE:[0-9]+]] = kir.const 3 : i32
// CHECK: %[[Q:[a-z0-9]+]] = kir.shr %i, %[[THREE]]
// CHECK-NEXT: %a = kir.load %x[%[[Q]]]
// CHECK-NEXT: %[[R:[a-z0-9]+]] = kir.mul_unfused %a, %a
// CHECK-NEXT: kir.store %x[%i], %[[R]]
kir.kernel @constants(%x: !kir.buffer<?xf32>) over(1) {
  %i = kir.index position 0 : i32
  %eight = kir.const 8 : i32
  %two = kir.const 2.0 : f32
  %q = kir.floordiv %i, %eight : i32
  %a = kir.load %x[%q] : f32
  %r = kir.pow %a, %two : f32
  kir.store %x[%i], %r
}

// A vector branches round the reduction of huge angles unless some lane needs it, once for sin and cos together.
// CHECK-LABEL: @angles
// CHECK: kir.mask_bits
// CHECK: kir.if
// CHECK: kir.mulhi
// CHECK: else
// CHECK-NOT: kir.if
// CHECK-NOT: f64
// CHECK: kir.store
kir.kernel @angles(%x: !kir.buffer<?xf32>) over(1) {
  %i = kir.index position 0 : i32
  %a = kir.load %x[%i] : vector<4xf32>
  %s = kir.sin %a : vector<4xf32>
  %c = kir.cos %a : vector<4xf32>
  %r = kir.add %s, %c : vector<4xf32>
  kir.store %x[%i], %r
}

// A product is rounded before an expansion sees it. Fused into this difference, it could make that negative.
// CHECK-LABEL: @product
// CHECK: %[[P:[0-9]+]] = kir.mul_unfused %a, %a
// CHECK-NEXT: kir.abs %[[P]]
kir.kernel @product(%x: !kir.buffer<?xf32>) over(1) {
  %i = kir.index position 0 : i32
  %a = kir.load %x[%i] : f32
  %p = kir.mul %a, %a : f32
  %r = kir.modf_fraction %p : f32
  kir.store %x[%i], %r
}

// Each lane leaves a loop when it is done.
// CHECK-LABEL: @loop
// CHECK: kir.while
// CHECK: %[[GOING:[0-9]+]] = kir.ne
// CHECK-NEXT: kir.mask_bits %[[GOING]]
// CHECK: kir.condition
// CHECK: kir.select %[[GOING]]
kir.kernel @loop(%x: !kir.buffer<?xui32>, %y: !kir.buffer<?xui32>) over(1) {
  %i = kir.index position 0 : i32
  %a = kir.load %x[%i] : vector<4xui32>
  %b = kir.load %y[%i] : vector<4xui32>
  %r = kir.gcd %a, %b : vector<4xui32>
  kir.store %x[%i], %r
}

// Under fast_math even a native op takes its fast form, scale factors fold, and f64 stays exact.
// CHECK-LABEL: @fast
// CHECK: %[[SCALE:[0-9]+]] = kir.const 0.72134{{[0-9]*}} : f32
// CHECK: %[[P:[0-9]+]] = kir.mul %a, %[[SCALE]]
// CHECK-NEXT: kir.exp2_approx %[[P]]
// CHECK-NEXT: kir.div_approx
// CHECK: kir.sqrt {{.*}} : f64
kir.kernel @fast(%x: !kir.buffer<?xf32>, %y: !kir.buffer<?xf64>) over(1) fast_math {
  %i = kir.index position 0 : i32
  %half = kir.const 0.5 : f32
  %a = kir.load %x[%i] : f32
  %p = kir.mul %a, %half : f32
  %e = kir.exp %p : f32
  %q = kir.div %e, %a : f32
  %d = kir.cast %q : f64
  %r = kir.sqrt %d : f64
  kir.store %y[%i], %r
}
