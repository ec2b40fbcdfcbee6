// RUN: ruda-opt %s -p 'check-divergence{target=cuda}' --split-input-file --verify-diagnostics

kir.kernel @each_thread_may_get_another_result() blocks(1) threads(64, 1, 1) {
  %zero = kir.const 0 : i32
  %n = kir.call f() : i32
  %some = kir.lt %zero, %n : i1
  kir.if %some {
    // expected-error @+1 {{some threads of a block may skip ruda.barrier()}}
    kir.barrier
  }
}

// -----

kir.kernel @what_a_call_writes_is_not_proved_to_be_shared() blocks(1) threads(64, 1, 1) {
  %s = kir.alloc : !kir.tensor<1xi1, shared>
  %zero = kir.const 0 : i64
  %at = kir.lend %s[%zero] unsafe : ui64
  kir.call f(%at)
  %some = kir.load %s[%zero] : i1
  kir.if %some {
    // expected-error @+1 {{some threads of a block may skip ruda.barrier()}}
    kir.barrier
  }
}

// -----

kir.kernel @what_it_only_reads_is_and_the_user_vouches_for_a_call_in_a_branch() blocks(1) threads(64, 1, 1) {
  %s = kir.alloc : !kir.tensor<1xi1, shared>
  %zero = kir.const 0 : i64
  %t = kir.index thread 0 : i64
  %first = kir.eq %t, %zero : i1
  kir.if %first {
    %at = kir.lend %s[%zero] : ui64
    kir.call f(%at)
  }
  %some = kir.load %s[%zero] : i1
  kir.if %some {
    kir.barrier
  }
}
