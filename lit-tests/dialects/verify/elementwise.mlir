// Elementwise and check ops.
// RUN: hloc opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{takes 2 operands, not 1}}
  %0 = "stablehlo.add"(%a) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<4xi32>) {
  // expected-error @+1 {{needs one element type, but has f32 and i32}}
  %0 = "stablehlo.add"(%a, %b) : (tensor<4xf32>, tensor<4xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<2x3xf32>) {
  // expected-error @+1 {{needs operands of one shape}}
  %0 = "stablehlo.multiply"(%a, %b) : (tensor<4xf32>, tensor<2x3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<?xf32>, %b: tensor<4xf32>, %c: tensor<5xf32>) {
  // expected-error @+1 {{needs operands of one shape}}
  %0 = "stablehlo.fma"(%a, %b, %c) : (tensor<?xf32>, tensor<4xf32>, tensor<5xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{takes booleans or integers, not f32}}
  %0 = "stablehlo.xor"(%a, %b) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xcomplex<f32>>) {
  // expected-error @+1 {{gives tensor<4xf32> here, but its result is declared as tensor<4xcomplex<f32>>}}
  %0 = "stablehlo.abs"(%a) : (tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  return
}

// -----

func.func @f(%a: f32) {
  // expected-error @+1 {{needs a tensor, not f32}}
  %0 = "stablehlo.negate"(%a) : (f32) -> f32
  return
}

// -----

func.func @f(%a: tensor<*xf32>) {
  // expected-error @+1 {{needs the rank of every tensor}}
  %0 = "stablehlo.negate"(%a) : (tensor<*xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @f(%a: tensor<i3>) {
  // expected-error @+1 {{i3 is no StableHLO type}}
  %0 = "stablehlo.negate"(%a) : (tensor<i3>) -> tensor<i3>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{needs the attribute 'comparison_direction'}}
  %0 = "stablehlo.compare"(%a, %b) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  return
}

// -----

func.func @f(%a: tensor<4xi32>, %b: tensor<4xf32>, %c: tensor<4xf32>) {
  // expected-error @+1 {{needs a predicate of i1}}
  %0 = "stablehlo.select"(%a, %b, %c) : (tensor<4xi32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<4xf32>, %c: tensor<f32>) {
  // expected-error @+1 {{needs bounds that are scalars or shaped as}}
  %0 = "stablehlo.clamp"(%a, %b, %c) : (tensor<2x3xf32>, tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{each f32 holds 4 of i8}}
  %0 = "stablehlo.bitcast_convert"(%a) : (tensor<4xf32>) -> tensor<4x2xi8>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs at least 1 exponent bit}}
  %0 = "stablehlo.reduce_precision"(%a) {exponent_bits = 0 : i32, mantissa_bits = 2 : i32} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<2x3xf32>) {
  // expected-error @+1 {{compares tensor<4xf32> with tensor<2x3xf32>}}
  "check.expect_eq"(%a, %b) : (tensor<4xf32>, tensor<2x3xf32>) -> ()
  return
}

// -----

func.func @f(%a: tensor<4xi32>, %b: tensor<4xi32>) {
  // expected-error @+1 {{takes floats or complex numbers, not i32}}
  "check.expect_close"(%a, %b) : (tensor<4xi32>, tensor<4xi32>) -> ()
  return
}

// -----

func.func @f(%a: tensor<4xi32>) {
  // expected-error @+1 {{takes floats, not i32}}
  %0 = "chlo.lgamma"(%a) : (tensor<4xi32>) -> tensor<4xi32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{cannot broadcast}}
  %0 = "chlo.broadcast_add"(%a, %b) : (tensor<2x3xf32>, tensor<4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{cannot take 5 values}}
  %0:2 = "chlo.top_k"(%a) {k = 5} : (tensor<4xf32>) -> (tensor<4xf32>, tensor<4xi32>)
  return
}
