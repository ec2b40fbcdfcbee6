// With no features an address is two words, a byte is cut from its word, and shared memory is one array.
// RUN: ruda-opt %s -t 'spirv{arch=vulkan}' | filecheck %s

// CHECK-NOT: OpCapability {{Int|Workgroup}}
// CHECK:     OpTypeStruct %u32x2 %u32x2
// CHECK:     OpCompositeInsert %u32x2
// CHECK:     OpIAddCarry
// CHECK:     OpBitcast {{.*}}
// CHECK:     OpAccessChain %Workgroup_u32 %shared__
kir.kernel @widen(%x: !kir.tensor<?xui8, unit 0>, %y: !kir.tensor<?xf32, unit 0>) blocks(1) threads(64, 1, 1) narrow {
  %s = kir.alloc : !kir.tensor<64xf32, shared>
  %t = kir.index thread 0 : i64
  %byte = kir.load %x[%t] : ui8
  %v = kir.cast %byte : f32
  kir.store %s[%t], %v
  kir.barrier
  %back = kir.load %s[%t] : f32
  kir.store %y[%t], %back
}
