// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  // As in XLA, what is out of range saturates.
  %x0 = stablehlo.constant dense<[1.9, -1.9, 3.0e+09, 0x7FC00000]> : tensor<4xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<4xf32>
  %r0 = stablehlo.convert %in0 : (tensor<4xf32>) -> tensor<4xi32>
  check.expect_eq_const %r0, dense<[1, -1, 2147483647, 0]> : tensor<4xi32>

  %x1 = stablehlo.constant dense<[300, -1]> : tensor<2xi32>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<2xi32>
  %r1 = stablehlo.convert %in1 : (tensor<2xi32>) -> tensor<2xui8>
  check.expect_eq_const %r1, dense<[44, 255]> : tensor<2xui8>

  %x2 = stablehlo.constant dense<[0.0, 0.1, 0x7FC00000]> : tensor<3xf32>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xf32>
  %r2 = stablehlo.convert %in2 : (tensor<3xf32>) -> tensor<3xi1>
  check.expect_eq_const %r2, dense<[false, true, true]> : tensor<3xi1>

  // Ties go to even.
  %x3 = stablehlo.constant dense<[1.0039062, 1.0117188]> : tensor<2xf32>
  %in3 = stablehlo.optimization_barrier %x3 : tensor<2xf32>
  %r3 = stablehlo.convert %in3 : (tensor<2xf32>) -> tensor<2xbf16>
  check.expect_eq_const %r3, dense<[1.0, 1.015625]> : tensor<2xbf16>

  %x4 = stablehlo.constant dense<[18446744073709551615]> : tensor<1xui64>
  %in4 = stablehlo.optimization_barrier %x4 : tensor<1xui64>
  %r4 = stablehlo.convert %in4 : (tensor<1xui64>) -> tensor<1xf64>
  check.expect_eq_const %r4, dense<[1.8446744073709552e+19]> : tensor<1xf64>

  %x5 = stablehlo.constant dense<[(1.5, 2.0)]> : tensor<1xcomplex<f32>>
  %in5 = stablehlo.optimization_barrier %x5 : tensor<1xcomplex<f32>>
  %r5 = stablehlo.convert %in5 : (tensor<1xcomplex<f32>>) -> tensor<1xf64>
  check.expect_eq_const %r5, dense<[1.5]> : tensor<1xf64>

  %x6 = stablehlo.constant dense<[3]> : tensor<1xi32>
  %in6 = stablehlo.optimization_barrier %x6 : tensor<1xi32>
  %r6 = stablehlo.convert %in6 : (tensor<1xi32>) -> tensor<1xcomplex<f32>>
  check.expect_eq_const %r6, dense<[(3.0, 0.0)]> : tensor<1xcomplex<f32>>
  return
}
