// RUN: ruda-opt %s --split-input-file -t mlir | filecheck %s

// CHECK:      gpu.func @ruda_blocks(%x: memref<?xf32>, %n: i32)
// CHECK-NEXT:     workgroup(%s: memref<64xf32, #gpu.address_space<workgroup>> {llvm.align = 16 : i32})
// CHECK-NEXT:     kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
// CHECK:      %[[V:.*]] = scf.if %{{.*}} -> (f32) {
// CHECK:        memref.load %x[
// CHECK:      } else {
// CHECK-NEXT:   scf.yield %cst : f32
// CHECK:      %[[E:.*]] = math.exp %[[V]] : f32 loc(#[[CALL:loc[0-9]+]])
// CHECK:      memref.store %[[E]], %s[
// CHECK-NEXT: gpu.barrier
// The second half of the loop is given what the first computed.
// CHECK-NEXT: %i__{{.*}}, %half{{.*}} = scf.while (%i = %thread_x) : (i32) -> (i32, i32) {
// CHECK-NEXT:   %[[HALF:.*]] = arith.shrsi %i, %c1_i32 : i32
// CHECK:        scf.condition(%{{.*}}) %i, %[[HALF]] : i32, i32
// CHECK-NEXT: } do {
// CHECK-NEXT: ^bb0(%{{.*}}: i32, %[[PASSED:.*]]: i32):
// CHECK-NEXT:   scf.yield %[[PASSED]] : i32
// CHECK:      #[[CALL]] = loc(callsite(#loc{{[0-9]+}} at #loc{{[0-9]+}}))
kir.kernel @blocks(%x: !kir.buffer<?xf32>) blocks(1) threads(64, 1, 1) legal {
  %s = kir.alloc : !kir.buffer<64xf32, shared>
  %n = kir.host arg(n) : i32
  %one = kir.const 1 : i32
  %t = kir.index thread 0 : i32
  %inside = kir.lt %t, %n : i1
  %v = kir.load %x[%t] if %inside : f32
  %e = kir.exp %v : f32 loc(callsite("helper.py":3:0 at "kernel.py":9:0))
  kir.store %s[%t], %e
  kir.barrier
  %last = kir.while (%i = %t) {
    %half = kir.shr %i, %one : i32
    %more = kir.lt %n, %half : i1
    kir.condition %more (%i)
    kir.yield (%half)
  }
  kir.store %x[%last], %v
}

// -----

// Upstream's shifts and conversions are poison out of range, and it swaps only integers.
// CHECK-LABEL: gpu.func @ruda_edges(%cells: memref<?xi32>, %a: f32)
// CHECK:      %[[LOW:.*]] = arith.maxnumf %a, %cst
// CHECK-NEXT: %[[FITS:.*]] = arith.minnumf %[[LOW]], %cst
// CHECK-NEXT: %[[N:.*]] = arith.fptosi %[[FITS]] : f32 to i32
// CHECK-NEXT: %[[COUNT:.*]] = arith.andi %[[N]], %c31_i32
// CHECK-NEXT: arith.shli %[[N]], %[[COUNT]]
// CHECK:      llvm.fence release
// CHECK-NEXT: memref.generic_atomic_rmw %cells[
// CHECK:      llvm.fence acquire
// CHECK:      memref.generic_atomic_rmw %cells[
// CHECK:        arith.addf
kir.kernel @edges(%cells: !kir.buffer<?xf32>) blocks(1) threads(1, 1, 1) legal {
  %a = kir.host arg<f32>(a) : f32
  %n = kir.cast_in_range %a : i32
  %i = kir.shl %n, %n : i32
  %old = kir.atomic cas %cells[%i], %a, %a acq_rel : f32
  %older = kir.atomic add %cells[%i], %old : f32
}

// -----

// CHECK:      func.func private @ballot(%vote: i1) -> i64 {
// CHECK-LABEL: gpu.func @ruda_lanes
// CHECK:      vector.load %x[%{{.*}}] {alignment = 16 : i64} : memref<?xi32>, vector<4xi32>
// CHECK:      vector.gather %x[%c0] [%{{.*}}], %{{.*}} into vector<4xi32>
// CHECK:      vector.shuffle %{{.*}} [0, 5] : vector<4xi32>, vector<4xi32>
// CHECK:      gpu.shuffle up
// CHECK-NEXT: gpu.lane_id
// CHECK:      arith.select
// CHECK:      func.call @ballot
kir.kernel @lanes(%x: !kir.buffer<?xui32>) blocks(1) threads(32, 1, 1) legal {
  %t = kir.index thread 0 : i32
  %one = kir.const 1 : i32
  %run = kir.load %x[%t] align 16 : vector<4xui32>
  %places = kir.lanes [0, 2, 4, 6] : vector<4xi32>
  %apart = kir.load %x[%places] : vector<4xui32>
  %two = kir.pick %run, %apart [0, 5] : vector<2xui32>
  %v = kir.pick %two [1] : ui32
  %below = kir.warp shuffle_up %v, %one : ui32
  %same = kir.eq %below, %v : i1
  %any = kir.warp any %same : i1
  kir.store %x[%t], %v if %any
}
