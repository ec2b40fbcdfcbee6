// RUN: ruda-opt %s %SCHEDULE(sm_90a, lower-tiles) | filecheck %s
// RUN: ruda-opt %s %SCHEDULE(sm_80, prefetch) | filecheck %s --check-prefix=AMPERE
// RUN: ruda-opt %s %SCHEDULE(sm_75, slice-products) | filecheck %s --check-prefix=SLICED
// RUN: sed 's/const 2 :/const 9 :/' %s | ruda-opt %SCHEDULE(sm_90a, stage-products) | filecheck %s --check-prefix=FAR

// A reshape that merges axes keeps a factor on its fast path, and so does one that splits the rows of the sums.
kir.kernel @pixels(%a: !kir.tensor<?x?x?xf16, unit 2>, %b: !kir.tensor<?x?xf16, unit 1>, %c: !kir.tensor<?x?x?xf16, unit 2>) over(1) narrow aligned tiles {
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %two = kir.const 2 : i64
  %depth = kir.const 64 : i64
  %fill = kir.const 0.0 : f16
  %none = kir.const 0.0 : !kir.tile<128x128xf32>
  %ah = kir.host shape(a, 0) : i64
  %aw = kir.host shape(a, 1) : i64
  %ak = kir.host shape(a, 2) : i64
  %bk = kir.host shape(b, 0) : i64
  %bn = kir.host shape(b, 1) : i64
  %ch = kir.host shape(c, 0) : i64
  %cw = kir.host shape(c, 1) : i64
  %cn = kir.host shape(c, 2) : i64
  %sum = kir.for %k = %zero to %ak step %depth (%acc = %none) {
    %box = tile.load %a[%zero by %one in %zero to %ah, %zero by %two in %zero to %aw, %k by %one in %zero to %ak], %fill : !kir.tile<32x4x64xf16>
    %x = tile.reshape %box : !kir.tile<128x64xf16>
    %y = tile.load %b[%k by %one in %zero to %bk, %zero by %one in %zero to %bn], %fill : !kir.tile<64x128xf16>
    %new = tile.mma %x, %y, %acc : !kir.tile<128x128xf32>
    kir.yield (%new)
  }
  %split = tile.reshape %sum : !kir.tile<32x4x128xf32>
  %narrow = kir.cast %split : !kir.tile<32x4x128xf16>
  tile.store %c[%zero by %one in %zero to %ch, %zero by %one in %zero to %cw, %zero by %one in %zero to %cn], %narrow
}

// CHECK-DAG: nv.tensor_map [a, 128, 2, 64, 1, 4, 0, 32, by, 1, 2, 1]
// CHECK-DAG: nv.tensor_map [c, 128, 2, 64, 1, 4, 0, 4]

// AMPERE-COUNT-2: tile.ring [async, f16
// AMPERE:         nv.copy_commit

// SLICED: tile.load %a{{.*}} : !kir.tile<32x4x16xf16>

// FAR: the copy engine cannot load this factor, because its step along axis 1 of `a` is not from 1 to 8
