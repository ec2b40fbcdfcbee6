// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_90a, defer-stores) | filecheck %s

// Of the eight boxes of f32, four fit in the registers that the sums leave.
// CHECK:         kir.for %k
// CHECK:           tile.product
// CHECK:           kir.if
// CHECK:             tile.send {{.*}} through [{{[0-9]+}}, 128, 2, 4]
// CHECK:             tile.send {{.*}} through [{{[0-9]+}}, 128, 2, 7]
// CHECK:         tile.wait %sum [0]
// CHECK-COUNT-8: tile.slice {{.*}} : !kir.tile<128x32xf32
// CHECK:         tile.send {{.*}} through [{{[0-9]+}}, 128, 2, 0]
// CHECK:         tile.send {{.*}} through [{{[0-9]+}}, 128, 2, 3]
// CHECK-NEXT:    kir.if
// CHECK:           tile.send {{.*}} through [{{[0-9]+}}, 128, 2, 4]
