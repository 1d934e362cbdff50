// Slices, gathers and scatters.
// RUN: hloc opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{takes 2:5, which is not a range within axis 0}}
  %0 = "stablehlo.slice"(%a) {start_indices = array<i64: 2>, limit_indices = array<i64: 5>, strides = array<i64: 1>}
    : (tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs positive strides}}
  %0 = "stablehlo.slice"(%a) {start_indices = array<i64: 0>, limit_indices = array<i64: 4>, strides = array<i64: 0>}
    : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<i32>) {
  // expected-error @+1 {{needs 2 start indices}}
  %0 = "stablehlo.dynamic_slice"(%a, %b) {slice_sizes = array<i64: 2, 3>} : (tensor<2x3xf32>, tensor<i32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<i32>) {
  // expected-error @+1 {{has a slice of tensor<5xf32>, which does not fit}}
  %0 = "stablehlo.dynamic_slice"(%a, %b) {slice_sizes = array<i64: 5>} : (tensor<4xf32>, tensor<i32>) -> tensor<5xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<5xf32>, %c: tensor<i32>) {
  // expected-error @+1 {{has an update of tensor<5xf32>, which does not fit}}
  %0 = "stablehlo.dynamic_update_slice"(%a, %b, %c) : (tensor<4xf32>, tensor<5xf32>, tensor<i32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<4xi32>) {
  // expected-error @+1 {{drops axis 0, so its slice size must be 1, not 2}}
  %0 = "stablehlo.gather"(%a, %b) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = array<i64: 2, 3>}
    : (tensor<2x3xf32>, tensor<4xi32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<4xi32>) {
  // expected-error @+1 {{has 1 axes in start_index_map, but each index has 4 components}}
  %0 = "stablehlo.gather"(%a, %b) {dimension_numbers = #stablehlo.gather<offset_dims = [0], collapsed_slice_dims = [0], start_index_map = [0]>,
    slice_sizes = array<i64: 1, 3>}
    : (tensor<2x3xf32>, tensor<4xi32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<4xi32>) {
  // expected-error @+1 {{gives tensor<3x4xf32> here}}
  %0 = "stablehlo.gather"(%a, %b) {dimension_numbers = #stablehlo.gather<offset_dims = [0], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = array<i64: 1, 3>}
    : (tensor<2x3xf32>, tensor<4xi32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<4xi32>, %c: tensor<4x4xf32>) {
  // expected-error @+1 {{needs updates shaped as tensor<4x3xf32>, or with smaller windows}}
  %0 = "stablehlo.scatter"(%a, %b, %c) ({
  ^bb0(%x0: tensor<f32>, %x1: tensor<f32>):
    stablehlo.return %x1 : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0],
    scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<2x3xf32>, tensor<4xi32>, tensor<4x4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<4xi32>, %c: tensor<4x3xf32>) {
  // expected-error @+1 {{cannot accumulate}}
  %0 = "stablehlo.scatter"(%a, %b, %c) ({
  ^bb0(%x0: tensor<i32>, %x1: tensor<i32>):
    stablehlo.return %x1 : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0],
    scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<2x3xf32>, tensor<4xi32>, tensor<4x3xf32>) -> tensor<2x3xf32>
  return
}
