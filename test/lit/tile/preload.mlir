// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_75, preload) | filecheck %s
// RUN: sed 's/aligned tiles/& stages(1)/' %S/Inputs/matmul.ir | ruda-opt %SCHEDULE(sm_75, preload) | filecheck %s --check-prefix=ONE
// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(coop, preload) | filecheck %s --check-prefix=CARRIED

// CHECK:         kir.if
// CHECK-COUNT-2:   tile.stage {{.*}} [early]
// CHECK:         kir.for {{.*}} (%acc = %{{.*}}, %[[TICKET:.*]] =
// CHECK:           tile.load %a{{.*}}xf16,
// CHECK:           tile.load %b{{.*}}xf16,
// CHECK-NEXT:      tile.product %{{.*}}, %[[TICKET]], %{{.*}}, %[[TICKET]], %acc
// CHECK-NOT:       kir.barrier
// CHECK:           %[[NEXT:.*]] = kir.xor %[[TICKET]]
// CHECK-COUNT-2:   kir.cast {{.*}}xf32,
// CHECK-NEXT:      tile.stage %{{.*}}, %[[NEXT]], {{.*}} [early]
// CHECK-NEXT:      tile.stage %{{.*}}, %[[NEXT]], {{.*}} [early]
// CHECK-NEXT:      kir.barrier
// CHECK-NEXT:      kir.yield

// ONE:         kir.for
// ONE-COUNT-2:   tile.load
// ONE-NEXT:      tile.product
// ONE-NEXT:      kir.barrier
// ONE-COUNT-2:   tile.stage
// ONE-NEXT:      kir.barrier

// Cooperative matrices store the factors that the round before loaded.
// CARRIED:         kir.for {{.*}} (%acc = %{{[^,]*}}, %[[A:[0-9]+]] = %{{[^,]*}}, %[[B:[0-9]+]] =
// CARRIED-NOT:       tile.load
// CARRIED:           tile.product
// CARRIED-NEXT:      kir.barrier
// CARRIED-NEXT:      tile.stage {{.*}}, %[[A]] [early]
// CARRIED-NEXT:      tile.stage {{.*}}, %[[B]] [early]
// CARRIED-COUNT-2:   tile.load
// CARRIED-NEXT:      kir.barrier
