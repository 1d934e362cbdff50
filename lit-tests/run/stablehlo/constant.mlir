// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %r0 = stablehlo.constant dense<"0x0100FFFF"> : tensor<2xi16>
  check.expect_eq_const %r0, dense<[1, -1]> : tensor<2xi16>
  return
}
