// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.5, 0x7FF0000000000000]> : tensor<2xf64>
  %y0 = stablehlo.constant dense<[2.25, 0x7FF0000000000000]> : tensor<2xf64>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<2xf64>, tensor<2xf64>
  %r0 = stablehlo.subtract %in0#0, %in0#1 : (tensor<2xf64>, tensor<2xf64>) -> tensor<2xf64>
  check.expect_eq_const %r0, dense<[-0.75, 0x7FF8000000000000]> : tensor<2xf64>

  %x1 = stablehlo.constant dense<[3, 200]> : tensor<2xui8>
  %y1 = stablehlo.constant dense<[4, 100]> : tensor<2xui8>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<2xui8>, tensor<2xui8>
  %r1 = stablehlo.subtract %in1#0, %in1#1 : (tensor<2xui8>, tensor<2xui8>) -> tensor<2xui8>
  check.expect_eq_const %r1, dense<[255, 100]> : tensor<2xui8>

  %x2 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %y2 = stablehlo.constant dense<[(-0.25, -3.0), (-2.0, 0.125), (0.5, 1.25)]> : tensor<3xcomplex<f32>>
  %in2:2 = stablehlo.optimization_barrier %x2, %y2 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  %r2 = stablehlo.subtract %in2#0, %in2#1 : (tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  check.expect_eq_const %r2, dense<[(0.75, 4.25), (0.0, 0.0), (-0.75, -4.25)]> : tensor<3xcomplex<f32>>
  return
}
