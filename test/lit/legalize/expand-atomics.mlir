// RUN: ruda-opt %s -p 'expand-atomics{target=ptx arch=sm_80 version="7.0"}' | filecheck %s

// CHECK-LABEL: @native
kir.kernel @native(%x: !kir.buffer<?xi32>) blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i32
  // CHECK: %old = kir.atomic max %x[%i], %i : i32
  // CHECK-NOT: kir.while
  %old = kir.atomic max %x[%i], %i : i32
}

// CHECK-LABEL: @relaxed
kir.kernel @relaxed(%x: !kir.buffer<?xf32>) blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i32
  %v = kir.host arg<f32>(v) : f32
  %ok = kir.lt %v, %v : i1
  // CHECK:      kir.if %ok {
  // CHECK-NEXT:   [[FIRST:%\w+]] = kir.atomic load %x[%i] : f32
  // CHECK-NEXT:   kir.while ([[OLD:%\w+]] = [[FIRST]]) {
  // CHECK-NEXT:     [[NEW:%\w+]] = kir.max [[OLD]], %v : f32
  // CHECK:          [[SEEN:%\w+]] = kir.if
  // CHECK-NEXT:       kir.yield ([[OLD]])
  // CHECK-NEXT:     } else {
  // CHECK-NEXT:       kir.atomic cas %x[%i], [[OLD]], [[NEW]] : f32
  // CHECK:          kir.bitcast [[SEEN]] : ui32
  // CHECK:          kir.condition %{{\w+}} ([[OLD]])
  // CHECK-NEXT:     kir.yield ([[SEEN]])
  // CHECK:      } else {
  // CHECK-NEXT:   kir.const 0.0 : f32
  %old = kir.atomic max %x[%i], %v if %ok : f32
}

// An ordered update writes even when nothing changes, since another thread may acquire from it.
// CHECK-LABEL: @ordered
kir.kernel @ordered(%x: !kir.buffer<?xui8>) blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i32
  %v = kir.host arg<u8>(v) : ui8
  // CHECK:      kir.add
  // CHECK-NEXT: kir.atomic cas %x[%i], %{{\w+}}, %{{\w+}} release : ui8
  %old = kir.atomic add %x[%i], %v release : ui8
}

// CHECK-LABEL: @subnormals
kir.kernel @subnormals(%x: !kir.buffer<?xf32>) blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i32
  %v = kir.host arg<f32>(v) : f32
  // CHECK: kir.abs %v
  // CHECK: kir.atomic cas
  // CHECK: kir.atomic add %x[%i], %v : f32
  %old = kir.atomic add %x[%i], %v : f32
}

// CHECK-LABEL: @flushed
kir.kernel @flushed(%x: !kir.buffer<?xf32>) blocks(1) threads(32, 1, 1) fast_math {
  %i = kir.index thread 0 : i32
  // CHECK:      kir.host
  // CHECK-NEXT: kir.atomic add %x[%i], %v : f32
  %v = kir.host arg<f32>(v) : f32
  %old = kir.atomic add %x[%i], %v : f32
}

// CHECK-LABEL: @local
kir.kernel @local() blocks(1) threads(32, 1, 1) {
  %mine = kir.alloc : !kir.buffer<32xi32, local>
  %i = kir.index thread 0 : i32
  // CHECK:      [[OLD:%\w+]] = kir.load %mine[%i] : i32
  // CHECK-NEXT: [[NEW:%\w+]] = kir.add [[OLD]], %i : i32
  // CHECK-NEXT: kir.store %mine[%i], [[NEW]]
  // CHECK-NOT:  kir.atomic
  %old = kir.atomic add %mine[%i], %i : i32
}

// CHECK-LABEL: @one_mask
kir.kernel @one_mask(%x: !kir.buffer<?xf32>) blocks(1) threads(32, 1, 1) {
  %t = kir.index thread 0 : i32
  %zero = kir.const 0 : i32
  %first = kir.eq %t, %zero : i1
  %at = kir.pack %t : vector<4xi32>
  %ones = kir.const 1.0 : vector<4xf32>
  // CHECK: kir.pack %first : vector<4xi1>
  // CHECK: kir.atomic cas
  %old = kir.atomic max %x[%at], %ones if %first : vector<4xf32>
}
