// RUN: ruda-opt %s -p 'choose-warps{target=cuda}' --split-input-file --verify-diagnostics | filecheck %s
// RUN: ruda-opt %S/Inputs/matmul.ir %SCHEDULE(sm_90a, choose-warps) | filecheck %s --check-prefix=PRODUCT
// RUN: sed 's/128/192/g' %S/Inputs/matmul.ir | ruda-opt %SCHEDULE(sm_90a, choose-warps) | filecheck %s --check-prefix=THREE
// RUN: sed 's/128/256/g; s/x256/x144/g; s/width = kir.const 256/width = kir.const 144/' %S/Inputs/matmul.ir | ruda-opt %SCHEDULE(sm_90a, choose-warps) | filecheck %s --check-prefix=PRODUCT

// PRODUCT: tiles warps(8)
// THREE: tiles warps(12)

// CHECK: @small{{.*}} warps(1)
kir.kernel @small(%x: !kir.tensor<?xf32, unit 0>) over(1) tiles {
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %n = kir.host shape(x, 0) : i64
  %fill = kir.const 0.0 : f32
  %t = tile.load %x[%zero by %one in %zero to %n], %fill : !kir.tile<100xf32>
  tile.store %x[%zero by %one in %zero to %n], %t
}

// CHECK: @row{{.*}} warps(4)
kir.kernel @row(%x: !kir.tensor<?xf32, unit 0>) over(1) tiles {
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %n = kir.host shape(x, 0) : i64
  %fill = kir.const 0.0 : f32
  %t = tile.load %x[%zero by %one in %zero to %n], %fill : !kir.tile<4096xf32>
  tile.store %x[%zero by %one in %zero to %n], %t
}

// CHECK: @tuned{{.*}} warps(3)
kir.kernel @tuned(%x: !kir.tensor<?xf32, unit 0>) over(1) tiles warps(3) {
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %n = kir.host shape(x, 0) : i64
  %fill = kir.const 0.0 : f32
  %t = tile.load %x[%zero by %one in %zero to %n], %fill : !kir.tile<4096xf32>
  tile.store %x[%zero by %one in %zero to %n], %t
}

// -----

kir.kernel @vast(%x: !kir.tensor<?xf32, unit 0>) over(1) tiles {
  %zero = kir.const 0 : i64
  %one = kir.const 1 : i64
  %n = kir.host shape(x, 0) : i64
  %fill = kir.const 0.0 : f32
  // expected-error @+1 {{Use a smaller one, such as (50000,)}}
  %t = tile.load %x[%zero by %one in %zero to %n], %fill : !kir.tile<200000xf32>
  tile.store %x[%zero by %one in %zero to %n], %t
}
