// Reductions, sorts and control flow.
// RUN: hloc opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<4xf32>, %b: tensor<f32>) {
  // expected-error @+1 {{takes 1 region, not 0}}
  %0 = "stablehlo.reduce"(%a, %b) {dimensions = array<i64: 0>} : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<f32>) {
  // expected-error @+1 {{needs its body to take (tensor<f32>, tensor<f32>)}}
  %0 = "stablehlo.reduce"(%a, %b) ({
  ^bb0(%x0: tensor<f32>):
    stablehlo.return %x0 : tensor<f32>
  }) {dimensions = array<i64: 0>} : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<i32>) {
  // expected-error @+1 {{needs tensor<f32> as the initial value}}
  %0 = "stablehlo.reduce"(%a, %b) ({
  ^bb0(%x0: tensor<f32>, %x1: tensor<f32>):
    stablehlo.return %x0 : tensor<f32>
  }) {dimensions = array<i64: 0>} : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<f32>) {
  // expected-error @+1 {{gives tensor<2xf32> here}}
  %0 = "stablehlo.reduce_window"(%a, %b) ({
  ^bb0(%x0: tensor<f32>, %x1: tensor<f32>):
    stablehlo.return %x0 : tensor<f32>
  }) {window_dimensions = array<i64: 2>, window_strides = array<i64: 2>}
    : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<f32>) {
  // expected-error @+1 {{needs a tensor<1x2xi64> for 'padding'}}
  %0 = "stablehlo.reduce_window"(%a, %b) ({
  ^bb0(%x0: tensor<f32>, %x1: tensor<f32>):
    stablehlo.return %x0 : tensor<f32>
  }) {window_dimensions = array<i64: 1>, padding = dense<0> : tensor<2xi64>}
    : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs its comparator to return (tensor<i1>)}}
  %0 = "stablehlo.sort"(%a) ({
  ^bb0(%x0: tensor<f32>, %x1: tensor<f32>):
    stablehlo.return %x0 : tensor<f32>
  }) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs all 1 axes in order}}
  %0 = "stablehlo.map"(%a) ({
  ^bb0(%x0: tensor<f32>):
    stablehlo.return %x0 : tensor<f32>
  }) {dimensions = array<i64>} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<f32>) {
  // expected-error @+1 {{needs its condition to return (tensor<i1>)}}
  %0 = "stablehlo.while"(%a) ({
  ^bb0(%x0: tensor<f32>):
    stablehlo.return %x0 : tensor<f32>
  }, {
  ^bb0(%x0: tensor<f32>):
    stablehlo.return %x0 : tensor<f32>
  }) : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<i1>) {
  // expected-error @+1 {{chooses its branch by a tensor<i32>}}
  "stablehlo.case"(%a) ({ stablehlo.return }) : (tensor<i1>) -> ()
  return
}

// -----

func.func @f(%a: tensor<i1>) {
  // expected-error @+1 {{needs its branch 0 to return (tensor<f32>), not ()}}
  %0 = "stablehlo.if"(%a) ({ stablehlo.return }, { stablehlo.return }) : (tensor<i1>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tuple<tensor<f32>>) {
  // expected-error @+1 {{has index 1, which is out of range}}
  %0 = "stablehlo.get_tuple_element"(%a) {index = 1 : i32} : (tuple<tensor<f32>>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<f32>) {
  // expected-error @+1 {{takes only tokens}}
  %0 = "stablehlo.after_all"(%a) : (tensor<f32>) -> !stablehlo.token
  return
}
