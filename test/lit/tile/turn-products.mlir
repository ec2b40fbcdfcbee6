// RUN: sed 's/%new = tile.mma %x, %y/%z = kir.neg %y : !kir.tile<64x256xf16>\n%new = tile.mma %x, %z/' %S/Inputs/matmul.ir > %t
// RUN: ruda-opt %t %SCHEDULE(sm_90a, turn-products) | filecheck %s
// RUN: ruda-opt %t %SCHEDULE(sm_80, turn-products) | filecheck %s --check-prefix=KEPT
// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_90a, turn-products) | filecheck %s --check-prefix=KEPT

// CHECK:      %[[FIRST:.*]] = tile.transpose %z
// CHECK-NEXT: %[[SECOND:.*]] = tile.transpose %x
// CHECK-NEXT: %[[SUMS:.*]] = tile.transpose %acc
// CHECK-NEXT: tile.mma %[[FIRST]], %[[SECOND]], %[[SUMS]] : !kir.tile<256x128xf32>
// CHECK-NEXT: tile.transpose

// KEPT-NOT: tile.transpose
