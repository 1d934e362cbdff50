// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %r0 = stablehlo.replica_id : tensor<ui32>
  check.expect_eq_const %r0, dense<0> : tensor<ui32>
  return
}
