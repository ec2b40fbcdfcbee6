// RUN: ruda-opt %s -p 'limit-nesting{deepest=1}' --verify-diagnostics

kir.kernel @loops() blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i32
  %more = kir.lt %i, %i : i1
  // expected-error @+1 {{nest too deep}}
  kir.while {
    kir.condition %more
    kir.while {
      kir.condition %more
    }
  }
}
