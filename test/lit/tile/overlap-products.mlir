// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_90a, overlap-products) | filecheck %s
// RUN: ruda-opt %S/Inputs/attention.ir %SCHEDULE(sm_90a, overlap-products) | filecheck %s --check-prefix=ROTATED

// CHECK:      %[[FIRST:.*]] = tile.product {{.*}}, %none
// CHECK:      kir.for %k = {{.*}} (%acc = %[[FIRST]], %[[B:[0-9]+]] = %{{[0-9]+}}, %[[A:[0-9]+]] =
// CHECK:        %[[NEW:.*]] = tile.product
// CHECK-NEXT:   tile.wait [1]
// CHECK-NEXT:   tile.release %{{.*}}, %[[B]]
// CHECK-NEXT:   tile.release %{{.*}}, %[[A]]
// CHECK-NEXT:   kir.yield (%[[NEW]],
// CHECK-NEXT: }
// CHECK-NEXT: tile.wait %sum [0]

// ROTATED:      tile.product
// ROTATED:      kir.exp
// ROTATED:      kir.for
// ROTATED:        nv.sync
// ROTATED-NEXT:   %[[FIRST:.*]] = tile.product
// ROTATED-NEXT:   tile.acquire
// ROTATED-NEXT:   %[[LAST:.*]] = tile.product
// ROTATED:        nv.arrive
// ROTATED-NEXT:   tile.wait %[[FIRST]] [1]
// ROTATED:        kir.exp
// ROTATED:        tile.wait %[[LAST]] [0]
// ROTATED:        kir.cast
// ROTATED:      }
// ROTATED-NEXT: tile.acquire
// ROTATED-NEXT: tile.product
