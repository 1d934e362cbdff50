// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<3xcomplex<f32>>
  %r0 = stablehlo.fft %in0, type = FFT, length = [3] : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  check.expect_almost_eq_const %r0, dense<[(-1.75, -1.625), (4.3313293, 4.2030444), (-1.0813293, 1.1719556)]> : tensor<3xcomplex<f32>> {tolerance = 1.0e-05 : f64}

  %x1 = stablehlo.constant dense<[1.0, -2.0, 0.5, 3.0, 4.0]> : tensor<5xf32>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<5xf32>
  %r1 = stablehlo.fft %in1, type = RFFT, length = [5] : (tensor<5xf32>) -> tensor<3xcomplex<f32>>
  check.expect_almost_eq_const %r1, dense<[(6.5, 0.0), (-1.2135255, 7.175802), (0.4635255, 1.1490703)]> : tensor<3xcomplex<f32>> {tolerance = 1.0e-05 : f64}

  %x2 = stablehlo.constant dense<[(6.5, 0.0), (-1.2135255, 7.175802), (0.4635255, 1.1490703)]> : tensor<3xcomplex<f32>>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xcomplex<f32>>
  %r2 = stablehlo.fft %in2, type = IRFFT, length = [5] : (tensor<3xcomplex<f32>>) -> tensor<5xf32>
  check.expect_almost_eq_const %r2, dense<[1.0, -2.0, 0.5, 3.0, 4.0]> : tensor<5xf32> {tolerance = 1.0e-05 : f64}
  return
}
