// Calls stay as they are through every pass, and their arrays arrive as generic pointers.
// RUN: ruda-opt %s | ruda-opt -p simplify | filecheck %s --check-prefix=KIR
// RUN: ruda-opt %s -t 'llvm{target=ptx arch=sm_80 version="7.0"}' | filecheck %s --check-prefix=LLVM
// RUN: ruda-opt %s -t 'ptx{arch=sm_80 version="7.0"}' | filecheck %s --check-prefix=PTX
// RUN: ruda-opt %s -t cuda | filecheck %s --check-prefix=CUDA

// LLVM:      declare float @f(float) convergent nounwind
// LLVM-NEXT: declare void @g(ptr, ptr) convergent nounwind
// PTX:       .extern .func (.param .b32 func_retval0) f
// CUDA:      extern "C" __device__ f32 f(f32);
// CUDA-NEXT: extern "C" __device__ void g(void *, void *);
kir.kernel @calling(%out: !kir.tensor<?xf32, unit 0>) blocks(1) threads(32, 1, 1) {
  %s = kir.alloc : !kir.tensor<4x8xf32, shared>
  %flags = kir.alloc : !kir.tensor<4xi1, local>
  %t = kir.index thread 0 : i64
  %zero = kir.const 0 : i64
  %two = kir.const 2 : i64
  %x = kir.const 1.5 : f32
  // KIR:       kir.call f(%x) : f32
  // KIR-NEXT:  %b = kir.call f(%x) : f32
  // LLVM:      call float @f(float 0x3FF8000000000000)
  // LLVM-NEXT: call float @f(float 0x3FF8000000000000)
  // CUDA:      = f(1.5f);
  // CUDA:      = f(1.5f);
  %unused = kir.call f(%x) : f32
  %b = kir.call f(%x) : f32
  // KIR-NEXT:  %row = kir.lend %s[%two, %zero] unsafe : ui64
  // KIR-NEXT:  %all = kir.lend %flags[%zero] : ui64
  // KIR-NEXT:  kir.call g(%row, %all)
  // LLVM:      getelementptr float, ptr addrspace(3) @shared{{.*}}, i32 16
  // LLVM-NEXT: addrspacecast ptr addrspace(3) {{.*}} to ptr
  // LLVM-NEXT: getelementptr i8, ptr %local{{.*}}, i32 0
  // LLVM-NEXT: call void @g(ptr
  // PTX:       cvta.shared
  // CUDA:      g(&shared_{{\d+}}[16], &local_{{\d+}}[0]);
  %row = kir.lend %s[%two, %zero] unsafe : ui64
  %all = kir.lend %flags[%zero] : ui64
  kir.call g(%row, %all)
  kir.store %out[%t], %b
}
