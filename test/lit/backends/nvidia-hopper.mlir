// Hopper's instructions under both compilers. test/unit/test_nvidia.py also assembles this file.
// RUN: ruda-opt %s -t 'ptx{arch=sm_90a version="8.0"}' | filecheck %s --check-prefixes=BOTH,PTX
// RUN: ruda-opt %s -t 'cuda{arch=sm_90a}' | filecheck %s --check-prefixes=BOTH,CUDA

// PTX:       .extern .shared .align 1024 .b8 dynamic[];
// PTX:       .param .align 64 .b8 ruda_product_param_3[128],
// PTX:       .maxntid 256
// PTX-NEXT:  .minnctapersm 1
// PTX-NOT:   .local
// CUDA:      __launch_bounds__(256, 1) ruda_product(
// CUDA:      const __grid_constant__ TensorMap map_x_
// CUDA:      extern __shared__ __align__(1024) u8 dynamic[];
kir.kernel @product(%x: !kir.buffer<?xbf16>, %y: !kir.buffer<?xbf16>) blocks(1) threads(256, 1, 1) legal alone {
  %steps = kir.host arg(steps) : i32
  %from = nv.tensor_map [x, 128, 1, 64, 0, 64] : ui64
  %to = nv.tensor_map [y, 0, 2, 8, 1, 8, 0, 1] : ui64
  %base = nv.arena [8200] : i32
  %t = kir.index thread 0 : i32
  %zero = kir.const 0 : i32
  %one = kir.const 1 : i32
  %group = kir.const 128 : i32
  %bytes = kir.const 8192 : i32
  %full = kir.add %base, %bytes : i32
  %first = kir.eq %t, %zero : i1
  kir.if %first {
    // BOTH: prefetch.tensormap [%{{\w+}}];
    nv.prefetch_map %from
    // BOTH: mbarrier.init.shared::cta.b64 [%{{\w+}}], 1;
    nv.barrier_init %full [1]
    // BOTH: fence.mbarrier_init.release.cluster;
    nv.barrier_publish
  }
  kir.barrier
  %produces = kir.lt %t, %group : i1
  kir.if %produces {
    // BOTH: setmaxnreg.dec.sync.aligned.u32 40;
    nv.registers [dec, 40]
    kir.if %first {
      // BOTH: mbarrier.arrive.expect_tx.shared::cta.b64 _, [%{{\w+}}], 8192;
      nv.barrier_expect %full [8192]
      // CUDA: cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4}], [%2];
      // PTX:  cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
      nv.tensor_load %base, %from, %full, %zero, %steps
    }
    // CUDA: bar.arrive %0, 256;
    nv.arrive %one [256]
  } else {
    nv.registers [inc, 232]
    %a = kir.cast %base : ui64
    %b = kir.cast %full : ui64
    %zeros = kir.const 0.0 : vector<8xf32>
    // PTX:  .pragma "nounroll";
    // CUDA: _Pragma("unroll 1") while (true) {
    %sums = kir.while (%k = %zero, %acc = %zeros) {
      %more = kir.lt %k, %steps : i1
      kir.condition %more (%acc)
      %parity = kir.and %k, %one : i32
      // CUDA: { .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }
      nv.barrier_wait %full, %parity
      // CUDA: asm volatile("wgmma.fence.sync.aligned;" : "+f"(
      %ready = nv.wgmma_fence %acc : vector<8xf32>
      // CUDA: wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16 {{.*}}, 1, 1, 1, 0, 1;
      // PTX:  wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16 [[SUMS:.*]], [[A:%rd\d+]], [[B:%rd\d+]], 1, 1, 1, 0, 1;
      %once = nv.wgmma %a, %b, %ready [bf16, 0, 1] : vector<8xf32>
      // CUDA:     .m64n16k8.f32.tf32.tf32 {%0, %1, %2, %3, %4, %5, %6, %7}, %8, %9, 1, 1, 1;" : "+f"(
      // PTX-NEXT: .m64n16k8.f32.tf32.tf32 [[SUMS]], [[B]], [[A]], 1, 1, 1;
      %twice = nv.wgmma %b, %a, %once [f32, 0, 0] : vector<8xf32>
      // BOTH: wgmma.commit_group.sync.aligned;
      nv.wgmma_commit
      // BOTH: wgmma.wait_group.sync.aligned 0;
      %done = nv.wgmma_wait %twice [0] : vector<8xf32>
      %last = kir.eq %t, %group : i1
      // CUDA: setp.ne.u32 p, %1, 0; @p mbarrier.arrive.shared::cta.b64 _, [%0];
      nv.barrier_arrive %full, %last
      %next = kir.add %k, %one : i32
      kir.yield (%next, %done)
    }
    // The words that the conversion gives go to the product as they are.
    // PTX:  cvt.rn.bf16x2.f32 [[W0:%\w+]],
    // PTX:  cvt.rn.bf16x2.f32 [[W1:%\w+]],
    // PTX-NOT: prmt
    %halves = kir.cast %sums : vector<8xbf16>
    %words = kir.repack %halves : vector<4xui32>
    %pinned = nv.pin %words : vector<4xui32>
    %operand = nv.wgmma_fence %pinned : vector<4xui32>
    // CUDA: .m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, {%4, %5, %6, %7}, %8, 0, 1, 1, 1;" : "=f"(
    %fresh = nv.wgmma %operand, %a [f16, 0, 1] : vector<4xf32>
    // CUDA: .m64n8k32.f32.e4m3.e4m3 {%0, %1, %2, %3}, %4, %5, 0, 1, 1;
    %small = nv.wgmma %a, %a [f8e4m3, 0, 0] : vector<4xf32>
    // CUDA: .m64n8k32.s32.s8.s8 {%0, %1, %2, %3}, {%4, %5, %6, %7}, %8, 0;" : "=r"(
    %whole = nv.wgmma %operand, %a [i8, 0, 0] : vector<4xi32>
    nv.wgmma_commit
    %p, %q, %r = nv.wgmma_wait %fresh, %small, %whole [0] : vector<4xf32>, vector<4xf32>, vector<4xi32>
    %counted = kir.cast %r : vector<4xf32>
    %all = kir.pick %p, %q, %counted [0, 1, 4, 5, 8, 9, 2, 7] : vector<8xf32>
    %rounded = kir.cast %all : vector<8xbf16>
    %out = kir.repack %rounded : vector<4xui32>
    // CUDA: stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};
    nv.stmatrix %base, %out [1]
    // CUDA: fence.proxy.async.shared::cta;
    nv.fence_async
    // CUDA: bar.sync %0, 256;
    nv.sync %one [256]
    // CUDA: cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%2, %3, %4}], [%0]; cp.async.bulk.commit_group;
    nv.tensor_store %base, %to, %zero, %one, %steps
    // BOTH: cp.async.bulk.wait_group.read 0;
    nv.store_wait [0]
  }
}

// PTX:  .entry ruda_pair(
// PTX:  .explicitcluster
// PTX:  .reqnctapercluster 2, 1, 1
// CUDA: __cluster_dims__(2, 1, 1) ruda_pair(
kir.kernel @pair(%x: !kir.buffer<?xbf16>) blocks(1) threads(128, 1, 1) legal alone paired {
  %from = nv.tensor_map [x, 128, 1, 64, 0, 64] : ui64
  %base = nv.arena [8200] : i32
  %t = kir.index thread 0 : i32
  %two = kir.const 2 : i32
  %bytes = kir.const 8192 : i32
  %full = kir.add %base, %bytes : i32
  // BOTH: barrier.cluster.arrive; barrier.cluster.wait;
  nv.sync_pair
  // CUDA: mov.b16 both, 3; {{.*}}complete_tx::bytes.multicast::cluster [%0], [%1, {%3, %4}], [%2], both; }
  // PTX:  .multicast::cluster
  nv.tensor_multicast %base, %from, %full, %two, %two
  %signals = kir.lt %t, %two : i1
  // CUDA: setp.ne.u32 p, %2, 0; mapa.shared::cluster.u32 there, %0, %1; @p mbarrier.arrive.shared::cluster.b64 _, [there];
  // PTX:  mapa.shared::cluster.u32
  nv.barrier_arrive_at %full, %t, %signals
  nv.sync_pair
}

// No load of a kernel that starts early may pass for constant, or it could be moved above the wait.
// BOTH:     ruda_early(
// CUDA-NOT: __restrict__
kir.kernel @early(%x: !kir.buffer<?xf32>, %y: !kir.buffer<?xf32>) blocks(1) threads(128, 1, 1) legal early {
  %t = kir.index thread 0 : i32
  // BOTH: griddepcontrol.launch_dependents;
  nv.grid_release
  // BOTH: griddepcontrol.wait;
  // PTX:  ld.global.b32
  nv.grid_wait
  %v = kir.load %x[%t] : f32
  kir.store %y[%t], %v
}

// BOTH: ruda_doubles(
kir.kernel @doubles(%x: !kir.buffer<?xf64>) blocks(1) threads(32, 1, 1) legal {
  %t = kir.index thread 0 : i32
  %c = kir.load %x[%t] : vector<4xf64>
  %a = kir.pick %c [0, 1] : vector<2xf64>
  %b = kir.pick %c [2] : vector<1xf64>
  // BOTH: mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64
  %d = nv.mma %a, %b, %c [f64] : vector<4xf64>
  kir.store %x[%t], %d
}
