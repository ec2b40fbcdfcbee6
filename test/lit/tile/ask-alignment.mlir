// RUN: ruda-opt %S/Inputs/matmul.ir -p 'ask-alignment{target=ptx arch=sm_80 version="7.0"}' | filecheck %s --check-prefix=AMPERE
// RUN: ruda-opt %S/Inputs/matmul.ir -p 'ask-alignment{target=ptx arch=sm_90a version="8.0"}' | filecheck %s

// AMPERE:      kir.assumed eq(mod(shape(a, 1), 8), 0) : i1
// AMPERE-NEXT: kir.assumed eq(mod(shape(b, 1), 8), 0) : i1
// AMPERE-NEXT: kir.assumed eq(mod(shape(c, 1), 4), 0) : i1
// AMPERE-NOT:  kir.assumed

// A tensor map needs more, and pairs of blocks want an even number of rows or many, and rows that straddle lines.
// CHECK:      kir.assumed {{.*}}le(mul(mod(extent(0), 2), 16), extent(0)){{.*}}mod(stride(a, 0), 64){{.*}}mod(stride(b, 0), 64)
// CHECK-NEXT: kir.assumed eq(mod(shape(a, 1), 8), 0)
// CHECK-NEXT: kir.assumed {{.*}}lt(0, max(stride(a, 0), sub(2, shape(a, 0))))

// RUN: sed 's/ aligned//' %S/Inputs/matmul.ir | ruda-opt -p 'ask-alignment{target=ptx arch=sm_80 version="7.0"}' | filecheck %s --check-prefix=EACH

// EACH:      kir.assumed and<bool>(eq(mod(address<u64>(a), 16), 0), eq(mod(mul(stride(a, 0), {{.*}}), 8), 0))
// EACH-NEXT: kir.assumed eq(mod(shape(a, 1), 8), 0)
// EACH-NEXT: kir.assumed and<bool>(eq(mod(address<u64>(b), 16), 0)
