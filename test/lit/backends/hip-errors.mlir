// RUN: ruda-opt %s -t hip --split-input-file --verify-diagnostics

kir.kernel @too_much_shared() blocks(1) threads(64, 1, 1) legal {
  %a = kir.alloc : !kir.buffer<16384xf32, shared>
  // expected-error @+1 {{at least 65540 bytes of shared memory, and gfx942 has 65536}}
  %b = kir.alloc : !kir.buffer<1xf32, shared>
}

// -----

kir.kernel @not_expanded() blocks(1) threads(64, 1, 1) legal {
  %t = kir.index thread 0 : i32
  // expected-error @+1 {{no spelling for `kir.warp` of i32}}
  %sum = kir.warp sum %t : i32
}

// -----

kir.kernel @narrow_atomic(%x: !kir.buffer<?xui8>) blocks(1) threads(64, 1, 1) legal {
  %t = kir.index thread 0 : i32
  %one = kir.const 1 : ui8
  // expected-error @+1 {{no spelling for `kir.atomic`}}
  %old = kir.atomic add %x[%t], %one : ui8
}

// -----

kir.kernel @nvidias_instruction() blocks(1) threads(64, 1, 1) legal {
  // expected-error @+1 {{no spelling for `nv.copy_commit`}}
  nv.copy_commit
}
