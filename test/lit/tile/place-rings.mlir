// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_90a, place-rings) | filecheck %s
// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_80, place-rings) | filecheck %s --check-prefix=AMPERE
// RUN: sed 's/aligned tiles/& stages(9)/' %S/Inputs/matmul.ir | ruda-opt %SCHEDULE(sm_90a, place-rings) | filecheck %s --check-prefix=TUNED
// RUN: sed 's/f32, unit 1/f32, unit 0/' %S/Inputs/matmul.ir | ruda-opt %SCHEDULE(sm_90a, place-rings) | filecheck %s

// CHECK: tile.ring [tensor, f16, 64, 256, 1, 128, 4, 0, 229376, 1]
// CHECK: tile.ring [tensor, f16, 128, 64, 1, 128, 4, 131072, 229440, 1]
// CHECK: tile.send %c{{.*}} through [196608, 128, 2]

// AMPERE: tile.ring [async, f16, 64, 256, 1, 128, 3, 0, 0, 1]
// AMPERE: tile.store %c

// TUNED: kir.remark "shared memory has room for only 4 of this loop's stages"
