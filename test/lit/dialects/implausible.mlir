// Each of these is well formed, and would break a pass or take all the memory.
// RUN: ruda-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{at most 64 axes}}
kir.kernel @k() over(2147483648) {
}

// -----

// expected-error @+1 {{at most 1024 threads}}
kir.kernel @k() blocks(1) threads(9223372036854775808, 1, 1) {
}

// -----

// expected-error @+1 {{warps and stages are at most 32}}
kir.kernel @k() over(1) tiles stages(1000) {
}

// -----

kir.kernel @k() over(1) {
  // expected-error @+1 {{no axis 1}}
  %i = kir.index position 1 : i64
}

// -----

kir.kernel @k() over(1) {
  // expected-error @+1 {{has no threads}}
  %i = kir.index thread 0 : i64
}

// -----

kir.kernel @k() blocks(1) threads(32, 1, 1) {
  // expected-error @+1 {{has no positions}}
  %i = kir.index position 0 : i64
}

// -----

kir.kernel @k() over(1) {
  // expected-error @+1 {{has no blocks}}
  kir.barrier
}

// -----

kir.kernel @k() over(1) {
  // expected-error @+1 {{at most 8,192 lanes}}
  %a = kir.const 0 : vector<4294967297xi32>
}

// -----

kir.kernel @k() over(1) {
  // expected-error @+1 {{a fixed length}}
  %a = kir.const 0 : vector<[4]xi32>
}

// -----

kir.kernel @k() over(1) {
  // expected-error @+1 {{at most 1,048,576 elements}}
  %a = kir.const 0 : !kir.tile<4294967296x4294967296xi32>
}

// -----

kir.kernel @k() blocks(1) threads(32, 1, 1) {
  // expected-error @+1 {{no size or no axis}}
  %a = kir.const 0 : !kir.tile<32xi32, registers [] threads [(32, 1, 1)]>
}

// -----

kir.kernel @k() blocks(1) threads(32, 1, 1) {
  // expected-error @+1 {{misses elements}}
  %a = kir.const 0 : !kir.tile<64xi32, registers [] threads [(32, 0, 1)]>
}

// -----

kir.kernel @k() over(1) {
  // expected-error @+1 {{less than 2 GiB}}
  %a = kir.alloc : !kir.tensor<4294967296xi32, local>
}

// -----

kir.kernel @k() over(1) {
  // expected-error @+1 {{is not a value of i64}}
  %a = "kir.const"() <{number = #kir.number<18446744073709551616>}> : () -> i64
}

// -----

kir.kernel @k(%x: !kir.tensor<?xf32>) over(1) {
  %i = kir.index position 0 : i64
  %v = kir.const 1.0 : f32
  // expected-error @+1 {{`and` does not take f32}}
  %old = kir.atomic and %x[%i], %v : f32
}

// -----

kir.kernel @k(%x: !kir.tensor<?xf32>) over(1) {
  %i = kir.index position 0 : i64
  %v = kir.const 1.0 : f32
  // expected-error @+1 {{has an imaginary part}}
  kir.store %x[%i], %v imag
}

// -----

kir.kernel @k() over(1) {
  %a = kir.call f() : f32
  // expected-error @+1 {{another call gives it other types}}
  %b = kir.call f() : ui64
}

// -----

kir.kernel @k() over(1) {
  %i = kir.index position 0 : i64
  %v = kir.const 1.0 : f32
  // expected-error @+1 {{a conversion and a format}}
  kir.print [f32("x", "")] (%v)
}

// -----

kir.kernel @k() over(1) {
  // expected-error @+1 {{`sqrt` needs a dtype}}
  %a = kir.host sqrt(4) : i64
}

// -----

kir.kernel @k() over(1) {
  // expected-error @+1 {{`sqrt` does not take i64}}
  %a = kir.host sqrt<i64>(arg(n)) : i64
}

// -----

kir.kernel @k(%x: !kir.tensor<?xf32>) over(1) {
  // expected-error @+1 {{there is no x.shape[-1]}}
  %a = kir.host shape(x, -1) : i64
}

// -----

kir.kernel @k() over(1) {
  // expected-error @+1 {{expected a condition}}
  %a = kir.assumed extent(0) : i1
}

// -----

kir.kernel @k(%x: !kir.tensor<?xf32>) over(1) {
  %p = ptr.to %x : !ptr.ptr
  // expected-error @+1 {{3 is not a power of two}}
  %v = ptr.load %p [3] : f32
}

// -----

kir.kernel @k(%x: !kir.tensor<?xf32>) over(1) {
  %p = ptr.to %x : !ptr.ptr
  // expected-error @+1 {{expected scalars and pointers}}
  %v = ptr.load %p [4] : vector<2xf32>
}

// -----

kir.kernel @k(%x: !kir.tensor<?xf32>) over(1) {
  %p = ptr.to %x : !ptr.ptr
  // expected-error @+1 {{expected one of eq, lt}}
  %c = ptr.compare %p, %p [le] : i1
}

// -----

kir.kernel @k(%x: !kir.tensor<?xf32>) over(1) {
  %p = ptr.to %x : !ptr.ptr
  // expected-error @+1 {{wrong operands}}
  %v = ptr.atomic %p [add, relaxed] : i32
}

// -----

kir.kernel @k(%x: !kir.tensor<?x?xf32>) over(1) {
  // expected-error @+1 {{memory with one axis}}
  %p = ptr.to %x : !ptr.ptr
}

// -----

kir.kernel @k() blocks(1) threads(32, 1, 1) {
  // expected-error @+1 {{no tensor called y}}
  %map = nv.tensor_map [y, 0, 0, 8] : ui64
}

// -----

kir.kernel @k() blocks(1) threads(32, 1, 1) {
  %v = kir.const 1.0 : f32
  // expected-error @+1 {{its number is one i32}}
  nv.sync %v [256]
}

// -----

kir.kernel @k() blocks(1) threads(32, 1, 1) {
  // expected-error @+1 {{its pending is a number}}
  nv.copy_wait [all]
}

// -----

kir.kernel @k() blocks(1) threads(32, 1, 1) {
  // expected-error @+1 {{wrong result count}}
  %r = nv.sync_warp : i32
}

// -----

kir.kernel @k() blocks(1) threads(32, 1, 1) {
  // expected-error @+1 {{cannot have that shape}}
  %ring = tile.ring [tensor, f16, 0, 64, 1, 128, 1, 0, 0, 1] : i32
}

// -----

kir.kernel @k() blocks(1) threads(32, 1, 1) {
  // expected-error @+1 {{bad axis or width}}
  %ring = tile.ring [tensor, f16, 64, 64, 1, 1000, 1, 0, 0, 1] : i32
}

// -----

kir.kernel @k() blocks(1) threads(32, 1, 1) {
  %ring = tile.ring [tensor, f16, 64, 64, 1, 128, 1, 0, 0, 1] : i32
  // expected-error @+1 {{bad ticket}}
  tile.acquire %ring, %ring
}

// -----

kir.kernel @k() blocks(1) threads(32, 1, 1) {
  // expected-error @+1 {{its result is no number}}
  %ring = tile.ring [tensor, f16, 64, 64, 1, 128, 1, 0, 0, 1] : i32
  kir.print [i32] (%ring)
}

// -----

kir.kernel @k() blocks(1) threads(32, 1, 1) {
  // expected-error @+1 {{has a gap}}
  %a = kir.const 0 : !kir.tile<64xi32, registers [(2, 0, 64)] threads [(32, 0, 1)]>
}

// -----

kir.kernel @k() blocks(1) threads(32, 1, 1) {
  %c = kir.const true : i1
  kir.if %c {
    // expected-error @+1 {{directly inside the kernel}}
    %ring = tile.ring [tensor, f16, 64, 64, 1, 128, 1, 0, 0, 1] : i32
  }
}

// -----

kir.kernel @k(%x: !kir.tensor<?xf32>) blocks(1) threads(32, 1, 1) {
  %i = kir.const 1 : i64
  %t = kir.const 0.0 : !kir.tile<32xf32>
  // expected-error @+1 {{a count of buffers}}
  tile.send %x[%i by %i in %i to %i], %t through [0, 128, 0]
}
