// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]> : tensor<3x4xi32>
  %y0 = stablehlo.constant dense<0> : tensor<i32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<3x4xi32>, tensor<i32>
  %r0 = stablehlo.reduce(%in0#0 init: %in0#1) applies stablehlo.add across dimensions = [0] : (tensor<3x4xi32>, tensor<i32>) -> tensor<4xi32>
  check.expect_eq_const %r0, dense<[12, 15, 18, 21]> : tensor<4xi32>

  %x1 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %y1 = stablehlo.constant dense<(1.0, 0.0)> : tensor<complex<f32>>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<3xcomplex<f32>>, tensor<complex<f32>>
  %r1 = stablehlo.reduce(%in1#0 init: %in1#1) applies stablehlo.multiply across dimensions = [0] : (tensor<3xcomplex<f32>>, tensor<complex<f32>>) -> tensor<complex<f32>>
  check.expect_eq_const %r1, dense<(-7.0234375, 4.078125)> : tensor<complex<f32>>

  %x2 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %y2 = stablehlo.constant dense<[[0, 1, 2], [0, 1, 2]]> : tensor<2x3xi32>
  %z2 = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %u2 = stablehlo.constant dense<0> : tensor<i32>
  %in2:4 = stablehlo.optimization_barrier %x2, %y2, %z2, %u2 : tensor<2x3xf32>, tensor<2x3xi32>, tensor<f32>, tensor<i32>
  %r2:2 = "stablehlo.reduce"(%in2#0, %in2#1, %in2#2, %in2#3) ({
  ^bb0(%a: tensor<f32>, %i: tensor<i32>, %b: tensor<f32>, %j: tensor<i32>):
    %keep = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %value = stablehlo.select %keep, %a, %b : tensor<i1>, tensor<f32>
    %index = stablehlo.select %keep, %i, %j : tensor<i1>, tensor<i32>
    stablehlo.return %value, %index : tensor<f32>, tensor<i32>
  }) {dimensions = array<i64: 1>} : (tensor<2x3xf32>, tensor<2x3xi32>, tensor<f32>, tensor<i32>) -> (tensor<2xf32>, tensor<2xi32>)
  check.expect_eq_const %r2#0, dense<[3.0, 4.0]> : tensor<2xf32>
  check.expect_eq_const %r2#1, dense<[2, 0]> : tensor<2xi32>

  // The region may be of a wider type.
  %x3 = stablehlo.constant dense<[100, 100, 100]> : tensor<3xi8>
  %y3 = stablehlo.constant dense<0> : tensor<i8>
  %in3:2 = stablehlo.optimization_barrier %x3, %y3 : tensor<3xi8>, tensor<i8>
  %r3 = "stablehlo.reduce"(%in3#0, %in3#1) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {dimensions = array<i64: 0>} : (tensor<3xi8>, tensor<i8>) -> tensor<i32>
  check.expect_eq_const %r3, dense<300> : tensor<i32>
  return
}
