// A pass refuses IR of a level that it cannot take, and names the pass that is missing.
// RUN: ruda-opt %s -p coarsen --split-input-file --verify-diagnostics

// expected-error @+1 {{Run structurize first}}
mir.kernel @graph() over(1) {
  mir.return
}

// -----

kir.kernel @printing() over(1) {
  // expected-error @+1 {{Run lower-reports first}}
  kir.print ["a"]
}

// -----

// expected-error @+1 {{cannot take vectors among positions}}
kir.kernel @coarse() over(1) {
  %a = kir.const 0 : vector<4xi32>
}
