// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  // The sum is formed in the type of the result.
  %x0 = stablehlo.constant dense<[[[0, 9, 18], [27, 36, 45]], [[54, 63, 72], [81, 90, 99]]]> : tensor<2x2x3xi8>
  %y0 = stablehlo.constant dense<[[[0, 7, 14], [21, 28, 35]], [[42, 49, 56], [63, 70, 77]]]> : tensor<2x2x3xi8>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<2x2x3xi8>, tensor<2x2x3xi8>
  %r0 = stablehlo.dot_general %in0#0, %in0#1, batching_dims = [1] x [0], contracting_dims = [2] x [2] : (tensor<2x2x3xi8>, tensor<2x2x3xi8>) -> tensor<2x2x2xi32>
  check.expect_eq_const %r0, dense<[[[315, 882], [1449, 5418]], [[5418, 7686], [13356, 19026]]]> : tensor<2x2x2xi32>

  %x1 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %y1 = stablehlo.constant dense<[(-0.25, -3.0), (-2.0, 0.125), (0.5, 1.25)]> : tensor<3xcomplex<f32>>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  %r1 = stablehlo.dot_general %in1#0, %in1#1, contracting_dims = [0] x [0] : (tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>) -> tensor<complex<f32>>
  check.expect_eq_const %r1, dense<(11.234375, -4.125)> : tensor<complex<f32>>

  %x2 = stablehlo.constant dense<[256.0, 1.0, 1.0]> : tensor<3xbf16>
  %y2 = stablehlo.constant dense<[1.0, 1.0, 1.0]> : tensor<3xbf16>
  %in2:2 = stablehlo.optimization_barrier %x2, %y2 : tensor<3xbf16>, tensor<3xbf16>
  %r2 = stablehlo.dot_general %in2#0, %in2#1, contracting_dims = [0] x [0] : (tensor<3xbf16>, tensor<3xbf16>) -> tensor<bf16>
  check.expect_eq_const %r2, dense<258.0> : tensor<bf16>

  %x3 = stablehlo.constant dense<[[true, true], [false, true]]> : tensor<2x2xi1>
  %y3 = stablehlo.constant dense<[true, false]> : tensor<2xi1>
  %in3:2 = stablehlo.optimization_barrier %x3, %y3 : tensor<2x2xi1>, tensor<2xi1>
  %r3 = stablehlo.dot_general %in3#0, %in3#1, contracting_dims = [1] x [0] : (tensor<2x2xi1>, tensor<2xi1>) -> tensor<2xi1>
  check.expect_eq_const %r3, dense<[true, false]> : tensor<2xi1>
  return
}
