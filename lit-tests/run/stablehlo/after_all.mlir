// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<1.0> : tensor<f32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<f32>
  %first = stablehlo.create_token : !stablehlo.token
  %later = stablehlo.after_all %first, %first : !stablehlo.token
  %passed:2 = stablehlo.optimization_barrier %later, %in0 : !stablehlo.token, tensor<f32>
  %r0 = stablehlo.negate %passed#1 : tensor<f32>
  check.expect_eq_const %r0, dense<-1.0> : tensor<f32>
  return
}
