// RUN: ruda-opt %s -t 'spirv{arch="vulkan+i8+i16+i64+f16+layout+mma_i8_i32_16x8x32"}' | filecheck %s

// CHECK:     OpCapability CooperativeMatrixKHR
// CHECK-DAG: %sums_16x8xi32 = OpTypeCooperativeMatrixKHR %i32 %u32_3 %u32_16 %u32_8 %u32_2
// CHECK-DAG: %a_16x32xi8 = OpTypeCooperativeMatrixKHR %i8 %u32_3 %u32_16 %u32_32 %u32_0
// CHECK:     OpCompositeConstruct %sums_16x8xi32
// Strides count what the pointer points to, which is 16 bytes.
// CHECK:     OpCooperativeMatrixLoadKHR %a_16x32xi8 %{{.*}} %u32_0 %u32_3 MakePointerVisible|NonPrivatePointer
// CHECK:     OpCooperativeMatrixLoadKHR %b_32x8xi8 %{{.*}} %u32_1 %u32_3
// CHECK:     OpCooperativeMatrixMulAddKHR %sums_16x8xi32 {{.*}} MatrixASignedComponentsKHR|MatrixBSigned
// CHECK:     OpCooperativeMatrixStoreKHR %{{.*}} %u32_0 %u32_2 MakePointerAvailable|NonPrivatePointer
kir.kernel @product() blocks(1) threads(32, 1, 1) legal {
  %bytes = kir.alloc at 0 : !kir.buffer<768xi8, shared>
  %words = kir.alloc at 768 : !kir.buffer<128xi32, shared>
  %zero = kir.const 0 : i32
  %sums = coop.matrix [sums, i32, 16, 8] : i32
  %a = coop.matrix [a, i8, 16, 32] : i32
  %b = coop.matrix [b, i8, 32, 8] : i32
  coop.fill %sums, %zero
  coop.load %a, %bytes, %zero [48, 1]
  coop.load %b, %bytes, %zero [48, 0]
  coop.multiply %sums, %a, %b
  coop.store %sums, %words, %zero [8, 1]
}
