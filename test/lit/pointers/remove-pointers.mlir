// RUN: ruda-opt %s -p remove-pointers,structurize,promote-slots,simplify --split-input-file --verify-diagnostics | filecheck %s

// With one root, an offset counts elements, and the access is masked by the root's length.
// CHECK-LABEL: @one_root
// CHECK:      %[[INSIDE:.*]] = kir.within %i, %{{.*}}
// CHECK-NEXT: %[[V:.*]] = kir.load %x[%i] if %[[INSIDE]] : f32
// CHECK:      kir.store %y[%i], %[[V]] if
// CHECK-NOT:  ptr.
mir.kernel @one_root(%x: !kir.tensor<?xf32>, %y: !kir.tensor<?xf32>) over(1) {
  %i = kir.index position 0 : i32
  %p = ptr.to %x [constant] : !ptr.ptr
  %q = ptr.to %y : !ptr.ptr
  %from = ptr.add %p, %i [4] : !ptr.ptr
  %to = ptr.add %q, %i [4] : !ptr.ptr
  %v = ptr.load %from [4] : f32
  ptr.store %to, %v [4]
  mir.return
}

// -----

// CHECK-LABEL: @two_roots
// CHECK:      %[[TAG:.*]] = kir.select %c
// CHECK-NEXT: %[[IS_X:.*]] = kir.eq %[[TAG]]
// CHECK-NEXT: kir.if %[[IS_X]] {
// CHECK:        kir.store %x
// CHECK-NEXT: } else {
// CHECK:        kir.store %y
mir.kernel @two_roots(%x: !kir.tensor<?xi32>, %y: !kir.tensor<?xi32>) over(1) {
  %c = kir.host arg<bool>(c) : i1
  %i = kir.index position 0 : i32
  %p = ptr.to %x : !ptr.ptr
  %q = ptr.to %y : !ptr.ptr
  %either = ptr.select %c, %p, %q : !ptr.ptr
  %to = ptr.add %either, %i [4] : !ptr.ptr
  ptr.store %to, %i [4]
  mir.return
}

// -----

// Local bytes take the type of their accesses, and a short copy is no loop.
// CHECK-LABEL: @local
// CHECK:      %[[ARRAY:.*]] = kir.alloc : !kir.tensor<2xf32, local>
// CHECK-COUNT-2: kir.store %[[ARRAY]]
// CHECK:      kir.load %[[ARRAY]][%i] if %{{.*}} : f32
mir.kernel @local(%x: !kir.tensor<?xf32>) over(1) {
  %bytes = kir.alloc : !kir.tensor<8xui8, local>
  %i = kir.index position 0 : i32
  %size = kir.const 8 : i32
  %p = ptr.to %x : !ptr.ptr
  %array = ptr.to %bytes : !ptr.ptr
  ptr.copy %array, %p, %size [4, apart]
  %from = ptr.add %array, %i [4] : !ptr.ptr
  %v = ptr.load %from [4] : f32
  ptr.store %p, %v [4]
  mir.return
}

// -----

// A stored pointer is an address, which the host must be able to give.
// CHECK-LABEL: @stored
// CHECK:      kir.require {{.*}} less than 4 GiB
// CHECK:      kir.store %x
mir.kernel @stored(%x: !kir.tensor<?xi32>) over(1) {
  %bytes = kir.alloc : !kir.tensor<4xui8, local>
  %i = kir.index position 0 : i32
  %p = ptr.to %x : !ptr.ptr
  %cell = ptr.to %bytes : !ptr.ptr
  ptr.store %cell, %p [4]
  %back = ptr.load %cell [4] : !ptr.ptr
  ptr.store %back, %i [4]
  mir.return
}

// -----

mir.kernel @read_only(%x: !kir.tensor<?xi32>) over(1) {
  %i = kir.index position 0 : i32
  %p = ptr.to %x [constant] : !ptr.ptr
  // expected-error @+1 {{read-only}}
  ptr.store %p, %i [4]
  mir.return
}

// -----

mir.kernel @malformed(%x: !kir.tensor<?xi32>) over(1) {
  %i = kir.index position 0 : i64
  %p = ptr.to %x : !ptr.ptr
  // expected-error @+1 {{wrong operands}}
  %q = ptr.add %p, %i [4] : !ptr.ptr
  mir.return
}
