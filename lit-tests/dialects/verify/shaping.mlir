// Ops that make or rearrange a tensor.
// RUN: hloc opt %s --split-input-file --verify-diagnostics

func.func @f() {
  // expected-error @+1 {{holds tensor<f32>, but its result is declared as tensor<4xf32>}}
  %0 = "stablehlo.constant"() {value = dense<1.0> : tensor<f32>} : () -> tensor<4xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{has iota_dimension 1, which is out of range for rank 1}}
  %0 = "stablehlo.iota"() {iota_dimension = 1} : () -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{cannot stretch axis 0}}
  %0 = "stablehlo.broadcast_in_dim"(%a) {broadcast_dimensions = array<i64: 1>} : (tensor<4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs a list of integers for 'broadcast_dimensions'}}
  %0 = "stablehlo.broadcast_in_dim"(%a) {broadcast_dimensions = "0"} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{(4 elements) into}}
  %0 = "stablehlo.reshape"(%a) : (tensor<4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<4xi32>) {
  // expected-error @+1 {{needs its shape operand to be a vector of 2 integers}}
  %0 = "stablehlo.dynamic_reshape"(%a, %b) : (tensor<4xf32>, tensor<4xi32>) -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{repeats axis 0 in permutation}}
  %0 = "stablehlo.transpose"(%a) {permutation = array<i64: 0, 0>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{has axis -1 in dimensions}}
  %0 = "stablehlo.reverse"(%a) {dimensions = array<i64: -1>} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @+1 {{cannot join}}
  %0 = "stablehlo.concatenate"(%a, %b) {dimension = 0} : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<f32>) {
  // expected-error @+1 {{takes more off axis 0}}
  %0 = "stablehlo.pad"(%a, %b) {edge_padding_low = array<i64: -5>, edge_padding_high = array<i64: 0>, interior_padding = array<i64: 0>}
    : (tensor<4xf32>, tensor<f32>) -> tensor<0xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<f32>) {
  // expected-error @+1 {{has sizes that overflow}}
  %0 = "stablehlo.pad"(%a, %b) {edge_padding_low = array<i64: 9223372036854775807>, edge_padding_high = array<i64: -9223372036854775807>, interior_padding = array<i64: 0>}
    : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}
