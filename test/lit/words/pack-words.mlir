// RUN: ruda-opt %s -p 'pack-words{target=wgsl arch=web}' | filecheck %s

// A neighbour's byte may be in the same word, so the store is atomic, and so is the load beside it.
// CHECK-LABEL: @bytes(%x: !kir.buffer<?xui32>)
kir.kernel @bytes(%x: !kir.buffer<?xui8>, %unused: !kir.buffer<?xf32>) blocks(1) threads(32, 1, 1) {
  // CHECK:     kir.start %x : i32
  // CHECK:     kir.atomic load %x[
  // CHECK:     kir.atomic and %x[
  // CHECK:     kir.atomic or %x[
  // CHECK-NOT: kir.store
  %i = kir.index thread 0 : i32
  %v = kir.load %x[%i] : ui8
  kir.store %x[%i], %v
}

// CHECK-LABEL: @whole_words
kir.kernel @whole_words(%x: !kir.buffer<?xbf16>, %y: !kir.buffer<?xbf16>) blocks(1) threads(32, 1, 1) {
  // CHECK:      [[WORDS:%\w+]] = kir.load %x[{{%\w+}}] align 16 : vector<4xui32>
  // CHECK-NEXT: kir.repack [[WORDS]] : vector<8xbf16>
  // CHECK-NOT:  kir.atomic
  // CHECK:      kir.store %y[{{%\w+}}], [[WORDS]] align 16
  %i = kir.index thread 0 : i32
  %v = kir.load %x[%i] align 16 : vector<8xbf16>
  kir.store %y[%i], %v align 16
}

// The driver must not learn what these loads give.
// CHECK-LABEL: @read_back
kir.kernel @read_back(%x: !kir.buffer<?xui16>) blocks(1) threads(32, 1, 1) {
  // CHECK:      [[WORD:%\w+]] = kir.xor {{.*}} : vector<1xui32>
  // CHECK-NEXT: kir.store %x[{{%\w+}}], [[WORD]] align 4
  // CHECK:      kir.xor {{.*}}, %factor : ui16
  // CHECK:      kir.store %own[
  %own = kir.alloc : !kir.buffer<2xui16, local>
  %i = kir.index thread 0 : i32
  %factor = kir.const 256 : ui16
  %pair = kir.const 256 : vector<2xui16>
  kir.store %x[%i], %pair align 4
  %a = kir.load %x[%i] : ui16
  %odd = kir.cast %i : i1
  kir.store %own[%i], %factor if %odd
  %b = kir.load %own[%i] : ui16
}

// Two threads may store to this element, and one of the values must win whole.
// CHECK-LABEL: @unsafe
kir.kernel @unsafe(%x: !kir.buffer<?xi16>) blocks(1) threads(32, 1, 1) {
  // CHECK: kir.while
  // CHECK: kir.atomic cas %x[
  %i = kir.index thread 0 : i32
  %v = kir.cast %i : i16
  kir.store %x[%i], %v unsafe
}

// CHECK-LABEL: @halves
kir.kernel @halves(%x: !kir.buffer<?xi64>) blocks(1) threads(32, 1, 1) {
  // CHECK: kir.load %x[{{%\w+}}] align 8 : vector<2xui32>
  %i = kir.index thread 0 : i32
  %v = kir.load %x[%i] : i64
}

// CHECK-LABEL: @arena
kir.kernel @arena() blocks(1) threads(32, 1, 1) {
  // CHECK:     [[ARENA:%\w+]] = kir.alloc : !kir.buffer<48xui32, shared>
  // CHECK-NOT: kir.alloc
  // CHECK:     kir.store [[ARENA]][
  // CHECK:     kir.load [[ARENA]][
  %a = kir.alloc at 0 : !kir.buffer<32xi32, shared>
  %b = kir.alloc at 64 : !kir.buffer<32xf32, shared>
  %i = kir.index thread 0 : i32
  kir.store %a[%i], %i
  %v = kir.load %b[%i] : f32
}
