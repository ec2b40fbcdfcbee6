// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(coop, keep-sums) | filecheck %s
// RUN: ruda-opt %S/Inputs/attention.ir %SCHEDULE(coop, keep-sums) | filecheck %s --check-prefix=TWO
// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(coop, lower-tiles) | filecheck %s --check-prefix=LOWERED

// CHECK:      %[[SUMS:.*]] = tile.sums [16, 16, 16, 32, f16]
// CHECK:      tile.put %[[SUMS]]
// CHECK-NEXT: kir.for
// CHECK-NOT:    tile.{{put|take}}
// CHECK:        tile.product {{.*}}, %[[SUMS]] [matrix, squares, 16, 16, 16, 32,
// CHECK-NOT:    tile.{{put|take}}
// CHECK:      {{^  [}]}}
// CHECK:      %[[TOTAL:.*]] = tile.take %[[SUMS]]
// CHECK-NEXT: tile.store %c{{.*}}, %[[TOTAL]]

// The scores must come out in each round, and the total stays.
// TWO:     kir.for %at
// TWO:       %scores = tile.take
// TWO-NOT:   tile.put
// TWO:     %sum =
// TWO-SAME: tile.take

// A warp has 32 x 64 sums.
// LOWERED-COUNT-8: coop.matrix [sums, f32, 16, 16]
// LOWERED-COUNT-8: coop.fill
// LOWERED:          kir.for
// LOWERED-COUNT-6:    coop.load
// LOWERED-COUNT-8:   coop.multiply
// The last products run beside the stores of the next factors, and past the round's end.
// LOWERED:            kir.barrier
// LOWERED-COUNT-2:    kir.store
// LOWERED:            coop.multiply
// LOWERED:            kir.barrier
// LOWERED-NEXT:       coop.multiply
// LOWERED:          {{^ +[}]}}
// LOWERED-COUNT-8: coop.store {{.*}} [16, 1]
