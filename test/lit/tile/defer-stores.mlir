// RUN: sed 's/^  tile.store\(.*\)sum$/  %%size = kir.abs %%sum : !kir.tile<128x256xf32>\n  tile.store\1size/' %S/Inputs/matmul.ir > %t
// RUN: ruda-opt %t %SCHEDULE(sm_90a, defer-stores) | filecheck %s
// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_90a, defer-stores) | filecheck %s --check-prefix=SUMS

// The sums themselves are sent at once.
// SUMS-NOT:      tile.send
// SUMS:          tile.wait %sum [0]
// SUMS:          tile.send
// SUMS-NOT:      tile.send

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
