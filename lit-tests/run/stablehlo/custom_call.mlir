// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<2x3xf32>
  %r0 = stablehlo.custom_call @Sharding(%in0) {mhlo.sharding = "{replicated}"} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  check.expect_eq_const %r0, dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>

  %x1 = stablehlo.constant dense<[0.5, 5.0]> : tensor<2xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<2xf64>
  %r1 = stablehlo.custom_call @cpu_lgamma_ffi(%in1) : (tensor<2xf64>) -> tensor<2xf64>
  %want1 = stablehlo.constant dense<[0.5723649429247, 3.1780538303479458]> : tensor<2xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 4 : tensor<2xf64>, tensor<2xf64>

  %x2 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<2x3xf32>
  %r2:2 = stablehlo.custom_call @mhlo.topk(%in2) {mhlo.attributes = {k = 1 : i64}} : (tensor<2x3xf32>) -> (tensor<2x1xf32>, tensor<2x1xi32>)
  check.expect_eq_const %r2#0, dense<[[3.0], [4.0]]> : tensor<2x1xf32>
  check.expect_eq_const %r2#1, dense<[[2], [0]]> : tensor<2x1xi32>
  return
}
