// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[true, false]> : tensor<2xi1>
  %y0 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %z0 = stablehlo.constant dense<[3.0, 4.0]> : tensor<2xf32>
  %in0:3 = stablehlo.optimization_barrier %x0, %y0, %z0 : tensor<2xi1>, tensor<2xf32>, tensor<2xf32>
  %r0 = stablehlo.select %in0#0, %in0#1, %in0#2 : (tensor<2xi1>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  check.expect_eq_const %r0, dense<[1.0, 4.0]> : tensor<2xf32>

  %x1 = stablehlo.constant dense<false> : tensor<i1>
  %y1 = stablehlo.constant dense<[(1.0, 0.0), (2.0, 0.0)]> : tensor<2xcomplex<f32>>
  %z1 = stablehlo.constant dense<[(0.0, 3.0), (4.0, 0.0)]> : tensor<2xcomplex<f32>>
  %in1:3 = stablehlo.optimization_barrier %x1, %y1, %z1 : tensor<i1>, tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>
  %r1 = stablehlo.select %in1#0, %in1#1, %in1#2 : (tensor<i1>, tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>>
  check.expect_eq_const %r1, dense<[(0.0, 3.0), (4.0, 0.0)]> : tensor<2xcomplex<f32>>
  return
}
