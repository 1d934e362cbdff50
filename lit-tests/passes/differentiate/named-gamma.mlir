// RUN: hloc run %s | FileCheck %s

// jax.export writes lgamma out with bit tricks. Where the function is not lgamma, here past 10, no slope is made up.
// CHECK: result 0: {{.*}} = [-0.577215664901{{[0-9]*}}, 0.922784335098{{[0-9]*}}, inf]
func.func @main() -> tensor<3xf64> {
  %x = stablehlo.constant dense<[1.0, 3.0, 20.0]> : tensor<3xf64>
  %ones = stablehlo.constant dense<1.0> : tensor<3xf64>
  %r:2 = gradient.vjp "auto" @f(%x) cotangents(%ones) : (tensor<3xf64>, tensor<3xf64>) -> (tensor<3xf64>, tensor<3xf64>)
  return %r#1 : tensor<3xf64>
}

func.func private @f(%x: tensor<3xf64>) -> tensor<3xf64> {
  %y = call @lgamma_impl(%x) : (tensor<3xf64>) -> tensor<3xf64>
  return %y : tensor<3xf64>
}

func.func private @lgamma_impl(%x: tensor<3xf64>) -> tensor<3xf64> {
  %bits = stablehlo.bitcast_convert %x : (tensor<3xf64>) -> tensor<3xi64>
  %ten = stablehlo.constant dense<0x4024000000000000> : tensor<3xi64>
  %least = stablehlo.minimum %bits, %ten : tensor<3xi64>
  %limited = stablehlo.bitcast_convert %least : (tensor<3xi64>) -> tensor<3xf64>
  %y = chlo.lgamma %limited : tensor<3xf64> -> tensor<3xf64>
  return %y : tensor<3xf64>
}
