// Wide vectors and Ampere's instructions under both compilers. test/unit/test_nvidia.py also assembles this file.
// RUN: ruda-opt %s -t 'ptx{arch=sm_89 version="8.4"}' | filecheck %s --check-prefixes=BOTH,PTX
// RUN: ruda-opt %s -t 'cuda{arch=sm_89}' | filecheck %s --check-prefixes=BOTH,CUDA

// BOTH-LABEL: ruda_runs(
kir.kernel @runs(%x: !kir.buffer<?xbf16>, %y: !kir.buffer<?xbf16>) blocks(1) threads(32, 1, 1) legal {
  %n = kir.host shape(x, 0) : i32
  %t = kir.index thread 0 : i32
  %eight = kir.const 8 : i32
  %start = kir.mul %t, %eight : i32
  %starts = kir.pack %start : vector<3xi32>
  %steps = kir.lanes [0, 256, 512] : vector<3xi32>
  %at = kir.add %starts, %steps : vector<3xi32>
  %ends = kir.pack %n : vector<3xi32>
  %inside = kir.lt %at, %ends : vector<3xi1>
  // No branch keeps a load waiting for the one before.
  // BOTH-NOT:     bra
  // BOTH-COUNT-3: @p ld.global.nc.v4.b32
  %v = kir.load %x[%at] if %inside align 16 : vector<24xbf16>
  // A fill is chosen a word at a time.
  // PTX-NOT: .b16
  %each = kir.pick %inside [0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2] : vector<24xi1>
  %ones = kir.const 1.0 : vector<24xbf16>
  %filled = kir.select %each, %v, %ones : vector<24xbf16>
  // PTX-NOT:      prmt
  // BOTH-COUNT-3: @p st.global.v4.b32
  kir.store %y[%at], %filled if %inside align 16
}

// With more masks than predicates, the lanes start as the fill, so that no mask is needed after its load.
// BOTH-LABEL: ruda_filled(
// PTX:          mov.b32 {{.*}}, {{0fC0200000|-1071644672}};
// PTX-NOT:      selp{{.*(0fC0200000|-1071644672)}}
// CUDA-COUNT-8: = -2.5f;
// CUDA-NOT:     ?
kir.kernel @filled(%x: !kir.buffer<?xf32>, %y: !kir.buffer<?xf32>) blocks(1) threads(32, 1, 1) legal {
  %n = kir.host shape(x, 0) : i32
  %at = kir.lanes [0, 32, 64, 96, 128, 160, 192, 224] : vector<8xi32>
  %ends = kir.pack %n : vector<8xi32>
  %inside = kir.lt %at, %ends : vector<8xi1>
  %v = kir.load %x[%at] if %inside : vector<8xf32>
  %fill = kir.const -2.5 : vector<8xf32>
  %filled = kir.select %inside, %v, %fill : vector<8xf32>
  kir.store %y[%at], %filled
}

// BOTH-LABEL: ruda_widths(
kir.kernel @widths(%x: !kir.buffer<?xf8E4M3FN>, %h: !kir.buffer<?xf16>, %y: !kir.buffer<?xf32>) blocks(1) threads(32, 1, 1) legal {
  %t = kir.index thread 0 : i32
  %small = kir.load %x[%t] align 4 : vector<4xf8E4M3FN>
  %halves = kir.load %h[%t] align 8 : vector<4xf16>
  // BOTH-COUNT-2: cvt.rn.f16x2.e4m3x2 %
  %direct = kir.cast %small : vector<4xf16>
  // BOTH-COUNT-2: mul.rn.f16x2 %
  %product = kir.mul %direct, %halves : vector<4xf16>
  kir.store %h[%t], %product align 8
  // BOTH-COUNT-2: mov.b32 {low, high}, %{{\w+}}; cvt.f32.f16 %{{\w+}}, low; cvt.f32.f16 %{{\w+}}, high;
  %wide = kir.cast %halves : vector<4xf32>
  // BOTH-COUNT-2: cvt.rn.satfinite.e4m3x2.f32
  %back = kir.cast %wide : vector<4xf8E4M3FN>
  kir.store %x[%t], %back align 4
  // A run of three with room for a pair is a pair and one more.
  %last = kir.pick %wide [3, 2, 1] : vector<3xf32>
  // PTX:  st.global.v2.b32
  // PTX:  st.global.b32 [%{{\w+}}+8]
  // CUDA: *(Pack<f32, 2> *)&y_3[
  // CUDA: )[2] =
  kir.store %y[%t], %last align 8
}

// BOTH-LABEL: ruda_product(
kir.kernel @product(%x: !kir.buffer<?xf16>, %y: !kir.buffer<?xf32>) blocks(1) threads(32, 1, 1) legal {
  // CUDA: (f16 *)(dynamic + 512);
  %staged = kir.alloc at 512 : !kir.buffer<264xf16, shared>
  // CUDA: (f32 *)(dynamic + 1040);
  %own = kir.alloc : !kir.buffer<32xf32, shared>
  %base = nv.arena [1024] : i32
  %source = kir.host address<u64>(x) : ui64
  %t = kir.index thread 0 : i32
  %bases = kir.pack %base : vector<2xi32>
  %sources = kir.pack %source : vector<2xui64>
  %sizes = kir.lanes [16, 0] : vector<2xi32>
  // BOTH-COUNT-2: cp.async.cg.shared.global [%{{\w+}}], [%{{\w+}}], 16, %{{\w+}};
  nv.copy_async %bases, %sources, %sizes
  // BOTH: cp.async.commit_group;
  nv.copy_commit
  // BOTH: cp.async.wait_group 0;
  nv.copy_wait [0]
  // BOTH: bar.warp.sync -1;
  nv.sync_warp
  // PTX:  ldmatrix.sync.aligned.m8n8.x4.shared.b16 {
  // CUDA: ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];
  %a = nv.ldmatrix %base [0] : vector<4xui32>
  // CUDA: ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];
  %low = nv.ldmatrix %base [1] : vector<1xui32>
  // CUDA: *(const Pack<u32, 1> *)&shared_
  %pair = kir.load %staged[%t] align 4 : vector<2xf16>
  %high = kir.repack %pair : vector<1xui32>
  %b = kir.pick %low, %high [0, 1] : vector<2xui32>
  %zeros = kir.const 0.0 : vector<4xf32>
  // CUDA: m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};
  // PTX:  mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
  %c = nv.mma %a, %b, %zeros [f16] : vector<4xf32>
  // BOTH: mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32
  %d = nv.mma %a, %b, %c [f32] : vector<4xf32>
  // BOTH: mma.sync.aligned.m16n8k32.row.col.f32.e5m2.e5m2.f32
  %e = nv.mma %a, %b, %d [f8e5m2] : vector<4xf32>
  %bits = kir.bitcast %e : vector<4xi32>
  // BOTH: mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32
  %f = nv.mma %a, %b, %bits [u8] : vector<4xi32>
  %sums = kir.cast %f : vector<4xf32>
  kir.store %y[%t], %sums align 16
}

// A chain on wide vectors goes eight lanes at a time, so that few temporaries are alive at once.
// BOTH-LABEL: ruda_chain(
kir.kernel @chain(%x: !kir.buffer<?xf32>) blocks(1) threads(32, 1, 1) legal {
  %t = kir.index thread 0 : i32
  %v = kir.load %x[%t] : vector<32xf32>
  // BOTH-COUNT-8: ex2.approx
  // BOTH-NOT:     ex2.approx
  // BOTH-COUNT-8: lg2.approx
  // BOTH:         ex2.approx
  %e = kir.exp2_approx %v : vector<32xf32>
  %l = kir.log2_approx %e : vector<32xf32>
  kir.store %x[%t], %l
}
