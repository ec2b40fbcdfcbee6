// RUN: ruda-opt %s -p 'assign-layouts,lower-tiles{target=cuda}' | filecheck %s
// RUN: ruda-opt %s -p 'assign-layouts,lower-tiles{target=cuda arch=sm_90a}' | filecheck %s --check-prefix=EARLY
// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_90a, lower-tiles) | filecheck %s --check-prefix=HOPPER
// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_80, lower-tiles) | filecheck %s --check-prefix=AMPERE
// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_75, lower-tiles) | filecheck %s --check-prefix=TURING

// HOPPER-COUNT-16: nv.barrier_init
// HOPPER:         nv.sync_pair
// HOPPER:         nv.wgmma_fence
// HOPPER-COUNT-4: nv.wgmma {{.*}} [f16, 0, 1] : vector<128xf32>
// HOPPER-NEXT:    nv.wgmma_commit
// HOPPER:         nv.barrier_arrive_at
// HOPPER-COUNT-8: nv.tensor_store
// HOPPER:         nv.tensor_map [a, 128, 1, 64, 0, 128]
// HOPPER:         nv.tensor_load
// HOPPER-COUNT-2: nv.tensor_multicast
// HOPPER:         nv.sync_pair

// AMPERE:           nv.copy_async
// AMPERE:           nv.ldmatrix {{.*}} [0] : vector<4xui32>
// AMPERE:           nv.ldmatrix {{.*}} [1] : vector<4xui32>
// AMPERE:           kir.for
// AMPERE-NOT:       nv.ldmatrix
// AMPERE:           nv.mma
// AMPERE-COUNT-95:  nv.mma {{.*}} [f16] : vector<4xf32>
// AMPERE:           kir.barrier
// AMPERE-COUNT-8:   nv.ldmatrix
// AMPERE-COUNT-32:  nv.mma {{.*}} [f16] : vector<4xf32>

// TURING-NOT: nv.
// TURING:     kir.fma {{.*}} : vector<128xf32>

// EARLY:      @sum{{.*}} early
// EARLY-NOT:  kir.load
// EARLY:      nv.grid_wait
// EARLY-NEXT: nv.grid_release

// CHECK-LABEL: @sum
// CHECK:         kir.load %x[{{.*}} align 16 : vector<8xf32>
// CHECK:         kir.add {{.*}} : vector<4xf32>
// CHECK-COUNT-5: kir.warp shuffle_xor
// CHECK:         kir.barrier
// CHECK:         kir.store
// CHECK-NEXT:    kir.barrier
// CHECK:         kir.load {{.*}} : vector<2xf32>
// CHECK-NOT:     tile
kir.kernel @sum(%x: !kir.tensor<?xf32, unit 0>) blocks(1) threads(64, 1, 1) aligned warps(2) {
  kir.require eq(mod(shape(x, 0), 4), 0) ""
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %n = kir.host shape(x, 0) : i64
  %fill = kir.const 0.0 : f32
  %t = tile.load %x[%zero by %one in %zero to %n], %fill : !kir.tile<512xf32>
  %total = tile.reduce %t [add, 0] : !kir.tile<1xf32>
  tile.store %x[%zero by %one in %zero to %n], %total
}
