// RUN: hloc opt --expand-linalg %s | FileCheck %s

// CHECK-LABEL: @complex_values_are_split
// CHECK: %[[RE:.*]] = stablehlo.real %arg0
// CHECK: %[[IM:.*]] = stablehlo.imag %arg0
// CHECK: %[[R:.*]]:3 = "hloc.eigh"(%[[RE]], %[[IM]]) {split}
// CHECK: %[[V:.*]] = stablehlo.complex %[[R]]#0, %[[R]]#1
// CHECK: return %[[V]], %[[R]]#2
func.func @complex_values_are_split(%a: tensor<3x3xcomplex<f32>>) -> (tensor<3x3xcomplex<f32>>, tensor<3xf32>) {
  %r:2 = "hloc.eigh"(%a) : (tensor<3x3xcomplex<f32>>) -> (tensor<3x3xcomplex<f32>>, tensor<3xf32>)
  return %r#0, %r#1 : tensor<3x3xcomplex<f32>>, tensor<3xf32>
}

// CHECK-LABEL: @narrow_floats_are_widened
// CHECK: "hloc.cholesky"({{.*}}) : (tensor<3x3xf32>) -> tensor<3x3xf32>
func.func @narrow_floats_are_widened(%a: tensor<3x3xbf16>) -> tensor<3x3xbf16> {
  %l = stablehlo.cholesky %a, lower = true : tensor<3x3xbf16>
  return %l : tensor<3x3xbf16>
}

// CHECK-LABEL: @many_lines_need_one_kernel
// CHECK: "hloc.fft"({{.*}}) {axis = 2 : i64, kind = "RFFT"
// CHECK-NOT: hloc.fft
func.func @many_lines_need_one_kernel(%x: tensor<100x40xf32>) -> tensor<100x21xcomplex<f32>> {
  %y = stablehlo.fft %x, type = RFFT, length = [40] : (tensor<100x40xf32>) -> tensor<100x21xcomplex<f32>>
  return %y : tensor<100x21xcomplex<f32>>
}

// CHECK-LABEL: @a_long_line_is_folded
// CHECK: "hloc.fft"({{.*}}) {axis = 1 : i64, {{.*}}result_axis = 1 {{.*}} (tensor<1x1024x1024xf32>
// CHECK: stablehlo.cosine {{.*}} : tensor<1024x32xf64>
// CHECK: "hloc.fft"({{.*}}) {axis = 2 : i64, {{.*}}result_axis = 1 {{.*}} (tensor<1x1024x1024xf32>
func.func @a_long_line_is_folded(%x: tensor<1048576xcomplex<f32>>) -> tensor<1048576xcomplex<f32>> {
  %y = stablehlo.fft %x, type = FFT, length = [1048576] : (tensor<1048576xcomplex<f32>>) -> tensor<1048576xcomplex<f32>>
  return %y : tensor<1048576xcomplex<f32>>
}

// CHECK-LABEL: @a_prime_length_is_a_convolution
// CHECK: "hloc.fft"({{.*}} (tensor<1x8x75xf32>
func.func @a_prime_length_is_a_convolution(%x: tensor<8x37xcomplex<f32>>) -> tensor<8x37xcomplex<f32>> {
  %y = stablehlo.fft %x, type = FFT, length = [37] : (tensor<8x37xcomplex<f32>>) -> tensor<8x37xcomplex<f32>>
  return %y : tensor<8x37xcomplex<f32>>
}
