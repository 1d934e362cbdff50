// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.0, -2.0]> : tensor<2xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<2xf32>
  %r0 = stablehlo.bitcast_convert %in0 : (tensor<2xf32>) -> tensor<2xi32>
  check.expect_eq_const %r0, dense<[1065353216, -1073741824]> : tensor<2xi32>

  %x1 = stablehlo.constant dense<[287454020]> : tensor<1xui32>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<1xui32>
  %r1 = stablehlo.bitcast_convert %in1 : (tensor<1xui32>) -> tensor<1x4xui8>
  check.expect_eq_const %r1, dense<[[68, 51, 34, 17]]> : tensor<1x4xui8>

  %x2 = stablehlo.constant dense<[[0, 1073217536]]> : tensor<1x2xui32>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<1x2xui32>
  %r2 = stablehlo.bitcast_convert %in2 : (tensor<1x2xui32>) -> tensor<1xf64>
  check.expect_eq_const %r2, dense<[1.5]> : tensor<1xf64>

  %x3 = stablehlo.constant dense<133> : tensor<ui8>
  %in3 = stablehlo.optimization_barrier %x3 : tensor<ui8>
  %r3 = stablehlo.bitcast_convert %in3 : (tensor<ui8>) -> tensor<8xi1>
  check.expect_eq_const %r3, dense<[true, false, true, false, false, false, false, true]> : tensor<8xi1>

  %x4 = stablehlo.constant dense<[(1.0, 2.0)]> : tensor<1xcomplex<f64>>
  %in4 = stablehlo.optimization_barrier %x4 : tensor<1xcomplex<f64>>
  %r4 = stablehlo.bitcast_convert %in4 : (tensor<1xcomplex<f64>>) -> tensor<1x2xcomplex<f32>>
  check.expect_eq_const %r4, dense<[[(0.0, 1.875), (0.0, 2.0)]]> : tensor<1x2xcomplex<f32>>
  return
}
