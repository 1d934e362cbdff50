// RUN: hloc opt --expand-linalg-portably %s | FileCheck %s --implicit-check-not=hloc.

// CHECK-LABEL: @main
// CHECK: stablehlo.cholesky
// CHECK: stablehlo.while
func.func @main(%a: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %l = "stablehlo.cholesky"(%a) {lower = true, hloc.keep_leading} : (tensor<3x3xf32>) -> tensor<3x3xf32>
  %r:2 = "hloc.lu"(%l) : (tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3xi32>)
  return %r#0 : tensor<3x3xf32>
}
