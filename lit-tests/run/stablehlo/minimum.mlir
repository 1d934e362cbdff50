// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.0, 0x7FC00000, 3.0, 0xFF800000]> : tensor<4xf32>
  %y0 = stablehlo.constant dense<[2.0, 1.0, 0x7FC00000, 0.0]> : tensor<4xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<4xf32>, tensor<4xf32>
  %r0 = stablehlo.minimum %in0#0, %in0#1 : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  check.expect_eq_const %r0, dense<[1.0, 0x7FC00000, 0x7FC00000, 0xFF800000]> : tensor<4xf32>

  %x1 = stablehlo.constant dense<[1, 4294967295]> : tensor<2xui32>
  %y1 = stablehlo.constant dense<[2, 5]> : tensor<2xui32>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<2xui32>, tensor<2xui32>
  %r1 = stablehlo.minimum %in1#0, %in1#1 : (tensor<2xui32>, tensor<2xui32>) -> tensor<2xui32>
  check.expect_eq_const %r1, dense<[1, 5]> : tensor<2xui32>

  %x2 = stablehlo.constant dense<[(1.0, 5.0), (2.0, 1.0)]> : tensor<2xcomplex<f32>>
  %y2 = stablehlo.constant dense<[(2.0, 0.0), (2.0, 3.0)]> : tensor<2xcomplex<f32>>
  %in2:2 = stablehlo.optimization_barrier %x2, %y2 : tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>
  %r2 = stablehlo.minimum %in2#0, %in2#1 : (tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>>
  check.expect_eq_const %r2, dense<[(1.0, 5.0), (2.0, 1.0)]> : tensor<2xcomplex<f32>>
  return
}
