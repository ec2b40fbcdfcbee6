// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_90a, stage-products) | filecheck %s
// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_80, stage-products) | filecheck %s --check-prefix=AMPERE
// RUN: ruda-opt %S/Inputs/attention.ir %SCHEDULE(sm_90a, stage-products) | filecheck %s --check-prefix=TWO
// RUN: sed 's/%at by %one in %zero/%at by %one in %one/' %S/Inputs/attention.ir | ruda-opt %SCHEDULE(sm_90a, stage-products) | filecheck %s --check-prefix=SLICE
// RUN: sed 's/%at by %one in %zero/%at by %at in %zero/' %S/Inputs/attention.ir | ruda-opt %SCHEDULE(sm_90a, stage-products) | filecheck %s --check-prefix=STEP
// RUN: sed 's/f16/f64/g; s/f32/f64/g' %S/Inputs/matmul.ir | ruda-opt -p 'choose-warps{target=cuda arch=sm_75},stage-products{target=cuda arch=sm_75}' | filecheck %s --check-prefix=SLICED

// CHECK:      %[[B:.*]] = tile.ring [tensor, f16, 64, 256, 1, 128, 1, 0, 0, 1]
// CHECK:      %[[A:.*]] = tile.ring [tensor, f16, 128, 64, 1, 128, 1, 0, 0, 1]
// CHECK:      tile.stage %[[A]], %[[I:.*]], %x
// CHECK:      tile.stage %[[B]], %[[J:.*]], %y
// CHECK-NEXT: tile.acquire %[[A]], %[[I]]
// CHECK-NEXT: tile.acquire %[[B]], %[[J]]
// CHECK-NEXT: %[[FUTURE:.*]] = tile.product %[[A]], %[[I]], %[[B]], %[[J]], %acc [wgmma, squares]
// CHECK-NEXT: tile.wait %[[FUTURE]] [0]
// CHECK-NEXT: tile.release
// CHECK-NEXT: tile.release

// AMPERE:     tile.ring [async, f16
// AMPERE:     tile.product {{.*}} [mma, squares]
// AMPERE-NOT: tile.release

// The queries are staged once, and the weights stay in registers.
// TWO: tile.stage {{.*}}, %queries
// TWO: kir.for
// TWO: tile.product %narrow, {{.*}} [wgmma, rows]

// The copy engine cannot feed this loop, so the queries do not bring in a producer.
// SLICE-NOT: tile.ring [tensor
// STEP: kir.remark {{.*}}its step along axis 0
// SLICE:     tile.product

// SLICED:         tile.ring [registers, f64, 16, 260, 1, 0,
// SLICED:         kir.remark "this product takes K in slices of 16
// SLICED-COUNT-4: tile.product {{.*}} [fma, squares]
