// RUN: ruda-opt %s -t 'ptx{arch=sm_80 version="7.0"}' | filecheck %s

// CHECK-NOT: fma
// CHECK:     mul.rn.f32
// CHECK-NOT: fma
kir.kernel @negated(%x: !kir.buffer<?xf32>) blocks(1) threads(32, 1, 1) legal {
  %i = kir.index thread 0 : i32
  %a = kir.load %x[%i] : f32
  %b = kir.host arg<f32>(b) : f32
  %c = kir.host arg<f32>(c) : f32
  %minus = kir.neg %a : f32
  %product = kir.mul_unfused %minus, %b : f32
  %rest = kir.sub %c, %product : f32
  kir.store %x[%i], %rest
}
