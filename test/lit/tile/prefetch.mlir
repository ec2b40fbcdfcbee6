// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_80, prefetch) | filecheck %s

// CHECK-COUNT-3: nv.copy_commit
// CHECK-NEXT: nv.copy_wait [2]
// CHECK:      kir.for %k = {{.*}} (%acc = %none, %[[TICKET:.*]] =
// CHECK-NEXT:   tile.product %{{.*}}, %[[TICKET]], %{{.*}}, %[[TICKET]], %acc
// CHECK:        nv.copy_wait [1]
// CHECK-NEXT:   kir.barrier
// CHECK:        tile.load %a{{.*}} if %[[EXISTS:.*]] :
// CHECK-NEXT:   tile.stage
// CHECK-NEXT:   tile.load %b{{.*}} if %[[EXISTS]] :
// CHECK-NEXT:   tile.stage
// CHECK-NEXT:   nv.copy_commit
// CHECK:      nv.copy_wait [0]
