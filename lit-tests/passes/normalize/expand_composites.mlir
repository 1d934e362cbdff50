// RUN: hloc opt %s --expand-composites --remove-dead-functions | FileCheck %s

// CHECK: chlo.erf
// CHECK-NEXT: call @own(
// CHECK-NEXT: stablehlo.composite "hloc.stop"
// CHECK-NEXT: chlo.top_k({{.*}}, k = 2)
// CHECK-NOT: @replaced
// CHECK: func.func private @own
// CHECK-NOT: @replaced
func.func @main(%x: tensor<4xf32>) -> (tensor<2xf32>, tensor<2xi32>) {
  %0 = stablehlo.composite "chlo.erf" %x {decomposition = @replaced} : (tensor<4xf32>) -> tensor<4xf32>
  %1 = stablehlo.composite "my.op" %0 {decomposition = @own} : (tensor<4xf32>) -> tensor<4xf32>
  %2 = stablehlo.composite "hloc.stop" %1 {decomposition = @own} : (tensor<4xf32>) -> tensor<4xf32>
  %3:2 = stablehlo.composite "chlo.top_k" %2 {composite_attributes = {k = 2 : i64}, decomposition = @replaced_too} : (tensor<4xf32>) -> (tensor<2xf32>, tensor<2xi32>)
  return %3#0, %3#1 : tensor<2xf32>, tensor<2xi32>
}

func.func private @replaced(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

func.func private @own(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

func.func private @replaced_too(%x: tensor<4xf32>) -> (tensor<2xf32>, tensor<2xi32>) {
  %0:2 = chlo.top_k(%x, k = 2) : tensor<4xf32> -> (tensor<2xf32>, tensor<2xi32>)
  return %0#0, %0#1 : tensor<2xf32>, tensor<2xi32>
}
