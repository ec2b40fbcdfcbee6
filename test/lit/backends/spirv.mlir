// RUN: ruda-opt %s -t spirv --split-input-file | filecheck %s

// CHECK:      OpMemoryModel PhysicalStorageBuffer64 Vulkan
// CHECK-NEXT: OpEntryPoint GLCompute %ruda_main "ruda_main"
// CHECK-NEXT: OpExecutionMode %ruda_main LocalSize 128 1 1
// CHECK-NEXT: OpExecutionMode %ruda_main SignedZeroInfNanPreserve 32
// CHECK:      [[FILE:%[0-9]+]] = OpString "{{.*}}spirv.mlir"
// CHECK:      OpMemberDecorate [[PARAMETERS:%[0-9]+]] 2 Offset 16
// CHECK:      OpMemberDecorate {{.*}} 0 NonWritable
// CHECK:      [[PARAMETERS]] = OpTypeStruct %u64 %u64 %u32
kir.kernel @main(%x: !kir.buffer<?xf32>, %y: !kir.buffer<?xbf16>) blocks(1) threads(16, 8, 1) legal {
  %n = kir.host shape(x, 0) : i32
  // CHECK: OpUDiv %u32 {{.*}} %u32_16
  %t = kir.index thread 1 : i32
  // Vulkan's own remainder is undefined for negative numbers.
  // CHECK:      OpLine [[FILE]] 20 0
  // CHECK-NEXT: OpSDiv
  // CHECK-NEXT: OpIMul
  // CHECK-NEXT: OpISub
  %i = kir.rem %t, %n : i32
  %ok = kir.lt %i, %n : i1
  // CHECK:         OpBranchConditional
  // CHECK:         OpLoad %f32x4 {{.*}} Aligned 16
  // CHECK-COUNT-4: OpPhi %f32
  %v = kir.load %x[%i] if %ok align 16 : vector<4xf32>
  // Only the plain product fuses.
  %exact = kir.mul_unfused %v, %v : vector<4xf32>
  // CHECK-COUNT-4: OpFAdd
  %first = kir.add %exact, %v : vector<4xf32>
  %loose = kir.mul %v, %v : vector<4xf32>
  // CHECK-COUNT-4: %glsl Fma
  %second = kir.add %loose, %first : vector<4xf32>
  // Narrow lanes that are only moved stay in their words, and a constant offset is added last.
  %eight = kir.const 8 : i64
  %wide = kir.cast %i : i64
  %next = kir.add %wide, %eight : i64
  // CHECK:     [[WORDS:%[0-9]+]] = OpLoad %u32x4 {{.*}} Aligned|NonPrivatePointer 16
  // CHECK-NOT: OpCompositeConstruct %u16
  // CHECK:     OpIAdd %u64 {{.*}} %u64_16
  // CHECK:     OpStore {{.*}} Aligned|NonPrivatePointer 16
  %halves = kir.load %y[%wide] align 16 : vector<8xbf16>
  kir.store %y[%next], %halves align 16
}

// -----

// CHECK: OpCapability WorkgroupMemoryExplicitLayoutKHR
// CHECK: OpDecorate %shared_f32__{{[0-9]+}} Aliased
// CHECK: OpDecorate %shared_u32__{{[0-9]+}} Aliased
kir.kernel @meetings(%y: !kir.buffer<?xui8>) blocks(1) threads(64, 1, 1) legal {
  %a = kir.alloc at 0 : !kir.buffer<64xf32, shared>
  %b = kir.alloc at 128 : !kir.buffer<32xui32, shared>
  // With warps, a thread's number comes from its subgroup.
  // CHECK: OpLoad %u32 %SubgroupId
  %t = kir.index thread 0 : i32
  %one = kir.const 1.0 : f32
  // CHECK: OpStore {{.*}} MakePointerAvailable|NonPrivatePointer
  kir.store %a[%t], %one
  // No global access comes before this barrier.
  // CHECK: OpControlBarrier %u32_2 %u32_2 %u32_24840
  kir.barrier
  // CHECK: OpIAdd %u32 {{.*}} %u32_32
  %word = kir.load %b[%t] : ui32
  // CHECK: OpGroupNonUniformShuffleUp
  // CHECK: OpSelect
  %three = kir.const 3 : i32
  %moved = kir.warp shuffle_up %word, %three : ui32
  %byte = kir.cast %moved : ui8
  // CHECK: OpAtomicLoad %u32
  // CHECK: OpLoopMerge
  // CHECK: OpAtomicCompareExchange %u32
  %old = kir.atomic exchange %y[%t], %byte : ui8
  // CHECK: OpControlBarrier %u32_2 %u32_2 %u32_24904
  kir.barrier
  kir.store %y[%t], %old
  // None comes after this one.
  // CHECK: OpControlBarrier %u32_2 %u32_2 %u32_24840
  kir.barrier
}

// -----

// What the release publishes must have been written by then.
kir.kernel @published(%y: !kir.buffer<?xi32>, %flag: !kir.buffer<?xi32>) blocks(1) threads(64, 1, 1) legal {
  %t = kir.index thread 0 : i32
  kir.store %y[%t], %t
  // CHECK: OpControlBarrier %u32_2 %u32_2 %u32_24904
  kir.barrier
  %old = kir.atomic exchange %flag[%t], %t release : i32
}
