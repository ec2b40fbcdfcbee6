// RUN: ruda-opt %s -p 'coarsen{target=cuda},simplify' | filecheck %s

// The widest element sets the lanes. A run that is not whole goes one position at a time.
// CHECK-LABEL: @packed
// CHECK-SAME: blocks(1) threads(256, 1, 1) grid(floordiv(add(floordiv(add(extent(0), 7), 8), 255), 256))
// CHECK: kir.if
// CHECK-NEXT: kir.load %x[%[[P:[0-9]+]]] align 8 : vector<8xui8>
// CHECK: kir.store %y[%[[P]]], %{{.*}} align 16
// CHECK-NEXT: else
// CHECK-NEXT: kir.while
// CHECK: kir.load %x[%{{[0-9]+}}] : ui8
kir.kernel @packed(%x: !kir.buffer<?xui8, unit 0>, %y: !kir.buffer<?xi16, unit 0>) over(1) narrow aligned {
  %i = kir.index position 0 : i32
  %v = kir.load %x[%i] : ui8
  %w = kir.cast %v : i16
  kir.store %y[%i], %w
}

// One access is off by an element, so lanes are a block apart and each access is coalesced across threads.
// CHECK-LABEL: @shifted
// CHECK-SAME: grid(floordiv(add(extent(0), 1023), 1024))
// CHECK: kir.const 256 : vector<4xi32>
// CHECK: kir.load %x[%{{[0-9]+}}] : vector<4xf32>
kir.kernel @shifted(%x: !kir.buffer<?xf32, unit 0>, %y: !kir.buffer<?xf32, unit 0>) over(1) narrow aligned {
  %i = kir.index position 0 : i32
  %one = kir.const 1 : i32
  %next = kir.add %i, %one : i32
  %v = kir.load %x[%next] : f32
  kir.store %y[%i], %v
}

// Lanes follow the written tensor's unit stride, and rows are found without dividing.
// CHECK-LABEL: @columns
// CHECK-SAME: mul(floordiv(add(extent(0), 3), 4), extent(1))
// CHECK: kir.mulhi
// CHECK: kir.store {{.*}} align 16
kir.kernel @columns(%y: !kir.buffer<?xi32, unit 0>) over(2) narrow aligned {
  %i = kir.index position 0 : i32
  %j = kir.index position 1 : i32
  %stride = kir.host stride(y, 1) : i32
  %column = kir.mul %j, %stride : i32
  %offset = kir.add %column, %i : i32
  kir.store %y[%offset], %j
}

// A guard that all of a thread's lanes pass costs one test.
// CHECK-LABEL: @guarded
// CHECK: %[[BITS:[0-9]+]] = kir.mask_bits
// CHECK: %[[ALL:[0-9]+]] = kir.eq %[[BITS]]
// CHECK-NEXT: kir.if %[[ALL]]
// CHECK-NEXT: kir.load %x[%{{[0-9]+}}] align 16
// CHECK-NEXT: kir.store %y[%{{[0-9]+}}], %{{[0-9]+}} align 16
kir.kernel @guarded(%x: !kir.buffer<?xf32, unit 0>, %y: !kir.buffer<?xf32, unit 0>) over(1) narrow aligned {
  %i = kir.index position 0 : i32
  %n = kir.host shape(y, 0) : i32
  %inside = kir.lt %i, %n : i1
  kir.if %inside {
    %v = kir.load %x[%i] : f32
    kir.store %y[%i], %v
  }
}

// The indexes and the results are wide accesses, and one test covers all the lanes' checks.
// CHECK-LABEL: @gather
// CHECK: %[[J:[0-9]+]] = kir.load %x[%{{[0-9]+}}] align 16 : vector<4xi32>
// CHECK: kir.load %x[%[[J]]] if %{{[0-9]+}} : vector<4xi32>
// CHECK: %[[BITS:[0-9]+]] = kir.mask_bits
// CHECK-NEXT: %[[ANY:[0-9]+]] = kir.ne %[[BITS]]
// CHECK-NEXT: kir.if %[[ANY]]
// CHECK: kir.atomic exchange
// CHECK: kir.store %y[%{{[0-9]+}}], %{{[0-9]+}} align 16
kir.kernel @gather(%x: !kir.buffer<?xi32, unit 0>, %y: !kir.buffer<?xi32, unit 0>, %claim "$claim": !kir.buffer<?xi32>) over(1) narrow aligned {
  %i = kir.index position 0 : i32
  %zero = kir.const 0 : i32
  %j = kir.load %x[%i] : i32
  %good = kir.le %zero, %j : i1
  %v = kir.load %x[%j] if %good : i32
  %bad = kir.lt %j, %zero : i1
  kir.if %bad {
    %old = kir.atomic exchange %claim[%zero], %j : i32
  }
  kir.store %y[%i], %v
}

// A scatter's places may well be neighbours, so its lanes are a block apart.
// CHECK-LABEL: @scatter
// CHECK: kir.const 256 : vector<4xi32>
// CHECK-NOT: align
kir.kernel @scatter(%x: !kir.buffer<?xi32, unit 0>, %y: !kir.buffer<?xi32, unit 0>) over(1) narrow aligned {
  %i = kir.index position 0 : i32
  %j = kir.load %x[%i] : i32
  kir.store %y[%j], %i
}

// Neither a wide index nor its check keeps the lanes apart, since they all share both.
// CHECK-LABEL: @row
// CHECK: kir.store %y[%{{[0-9]+}}], %{{[0-9]+}} align 16
kir.kernel @row(%x: !kir.buffer<?xi64, unit 0>, %y: !kir.buffer<?xi16, unit 0>, %claim "$claim": !kir.buffer<?xi32>) over(1) narrow aligned {
  %i = kir.index position 0 : i32
  %zero = kir.const 0 : i32
  %j = kir.load %x[%zero] : i64
  %narrow = kir.cast %j : i32
  %bad = kir.lt %narrow, %zero : i1
  kir.if %bad {
    %old = kir.atomic exchange %claim[%zero], %narrow : i32
  }
  %v = kir.cast %j : i16
  kir.store %y[%i], %v
}

// Threads lie along the runs that are stored, and not along the vector that is only read.
// CHECK-LABEL: @runs
// CHECK-SAME: floordiv(add(extent(0), 3), 4)
kir.kernel @runs(%x: !kir.buffer<?xi32, unit 0>, %y: !kir.buffer<?xi32, unit 0>) over(2) narrow aligned {
  %i = kir.index position 0 : i32
  %j = kir.index position 1 : i32
  %stride = kir.host stride(y, 0) : i32
  %eight = kir.const 8 : i32
  %row = kir.mul %i, %stride : i32
  %column = kir.mul %j, %eight : i32
  %offset = kir.add %row, %column : i32
  %v = kir.load %x[%i] : i32
  kir.store %y[%offset], %v
}

// CHECK-LABEL: @once
// CHECK-SAME: blocks(1) threads(1, 1, 1) grid(1)
kir.kernel @once(%y: !kir.buffer<?xi32>) over(0) {
  %zero = kir.const 0 : i32
  kir.store %y[%zero], %zero
}
