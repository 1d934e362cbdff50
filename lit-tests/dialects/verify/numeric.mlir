// Dots, convolutions, linear algebra, FFTs and random numbers.
// RUN: hloc opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) {
  // expected-error @+1 {{needs contracting axes [1] of}}
  %0 = "stablehlo.dot_general"(%a, %b) {dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>}
    : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) {
  // expected-error @+1 {{has sizes 3 and 2 for the label 'j'}}
  %0 = "stablehlo.einsum"(%a, %b) {einsum_config = "ij,jk->ik"} : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x5x4xf32>, %b: tensor<3x2x6xf32>) {
  // expected-error @+1 {{has 4 input features in each group, but a kernel for 2}}
  %0 = "stablehlo.convolution"(%a, %b) {dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>,
    batch_group_count = 1, feature_group_count = 1}
    : (tensor<1x5x4xf32>, tensor<3x2x6xf32>) -> tensor<1x3x6xf32>
  return
}

// -----

func.func @f(%a: tensor<1x5x4xf32>, %b: tensor<3x2x5xf32>) {
  // expected-error @+1 {{cannot split 5 output features into 2 groups}}
  %0 = "stablehlo.convolution"(%a, %b) {dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>,
    batch_group_count = 1, feature_group_count = 2}
    : (tensor<1x5x4xf32>, tensor<3x2x5xf32>) -> tensor<1x3x5xf32>
  return
}

// -----

func.func @f(%a: tensor<1x5x4xf32>, %b: tensor<3x4x6xf32>) {
  // expected-error @+1 {{gives tensor<1x3x6xf32> here}}
  %0 = "stablehlo.convolution"(%a, %b) {dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>,
    batch_group_count = 1, feature_group_count = 1}
    : (tensor<1x5x4xf32>, tensor<3x4x6xf32>) -> tensor<1x5x6xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{needs square matrices}}
  %0 = "stablehlo.cholesky"(%a) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>, %b: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot solve}}
  %0 = "stablehlo.triangular_solve"(%a, %b) {left_side = false, lower = true, unit_diagonal = false, transpose_a = #stablehlo<transpose ADJOINT>}
    : (tensor<2x2xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<4xcomplex<f32>>) {
  // expected-error @+1 {{of lengths [8] takes tensor<5xcomplex<f32>>}}
  %0 = "stablehlo.fft"(%a) {fft_type = #stablehlo<fft_type IRFFT>, fft_length = array<i64: 8>}
    : (tensor<4xcomplex<f32>>) -> tensor<8xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<4xf32>, %c: tensor<4xf32>) {
  // expected-error @+1 {{needs operand 1 to be tensor<3xf32>}}
  %0:3 = "stablehlo.batch_norm_training"(%a, %b, %c) {epsilon = 0.1 : f32, feature_index = 1} : (tensor<2x3xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<2x3xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

func.func @f(%a: tensor<i32>, %b: tensor<i32>, %c: tensor<1xi64>) {
  // expected-error @+1 {{takes floats, not i32}}
  %0 = "stablehlo.rng"(%a, %b, %c) {rng_distribution = #stablehlo<rng_distribution NORMAL>}
    : (tensor<i32>, tensor<i32>, tensor<1xi64>) -> tensor<4xi32>
  return
}
