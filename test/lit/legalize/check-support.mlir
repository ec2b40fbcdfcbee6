// RUN: ruda-opt %s -p 'check-support{target=wgsl arch="web-subgroups"}' --split-input-file --verify-diagnostics

kir.kernel @doubles(%x: !kir.buffer<?xf64>) blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i32
  %v = kir.load %x[%i] : f64  // expected-error {{has no f64}}
}

// -----

kir.kernel @wide(%x: !kir.buffer<?xi64>) blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i64
  %plain = kir.load %x[%i] : i64
  %old = kir.atomic add %x[%i], %i : i64  // expected-error {{has no atomics on i64}}
}

// -----

kir.kernel @ordered(%x: !kir.buffer<?xi32>) blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i32
  %relaxed = kir.atomic load %x[%i] : i32
  %old = kir.atomic load %x[%i] acquire : i32  // expected-error {{has no atomics of order 'acquire'}}
}

// -----

kir.kernel @warps() blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i32
  %sum = kir.warp sum %i : i32  // expected-error {{has no warp operations}}
}

// -----

// expected-error @+1 {{a block of 512 threads is more than the 256}}
kir.kernel @large() blocks(1) threads(32, 16, 1) {
}
