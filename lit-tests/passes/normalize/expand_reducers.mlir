// RUN: hloc opt %s --normalize --legalize | FileCheck %s
// RUN: hloc run %s
// RUN: hloc run %s -O0

// Euclid's algorithm needs a loop inside the region, and %modulus comes from outside it.
// CHECK-NOT: stablehlo.{{sort|select_and_scatter|reduce_window}}
func.func private @gcd(%a: tensor<i32>, %b: tensor<i32>) -> tensor<i32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %last:2 = stablehlo.while(%x = %a, %y = %b) : tensor<i32>, tensor<i32>
  cond {
    %more = stablehlo.compare NE, %y, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %rest = stablehlo.remainder %x, %y : tensor<i32>
    stablehlo.return %y, %rest : tensor<i32>, tensor<i32>
  }
  return %last#0 : tensor<i32>
}

func.func @main() {
  %numbers = stablehlo.constant dense<[[12, 18, 27, 45, 35], [8, 20, 16, 14, 2]]> : tensor<2x5xi32>
  %ten = stablehlo.constant dense<10> : tensor<i32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %x, %modulus = stablehlo.optimization_barrier %numbers, %ten : tensor<2x5xi32>, tensor<i32>

  %rows = "stablehlo.reduce"(%x, %zero) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = func.call @gcd(%a, %b) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {dimensions = array<i64: 1>} : (tensor<2x5xi32>, tensor<i32>) -> tensor<2xi32>
  check.expect_eq_const %rows, dense<[1, 2]> : tensor<2xi32>

  %pairs = "stablehlo.reduce_window"(%x, %zero) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = func.call @gcd(%a, %b) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {window_dimensions = array<i64: 1, 2>, window_strides = array<i64: 1, 2>, padding = dense<[[0, 0], [1, 0]]> : tensor<2x2xi64>}
    : (tensor<2x5xi32>, tensor<i32>) -> tensor<2x3xi32>
  check.expect_eq_const %pairs, dense<[[12, 9, 5], [8, 4, 2]]> : tensor<2x3xi32>

  %columns = stablehlo.constant dense<[2, -1, 2, 4]> : tensor<4xi32>
  %updates = stablehlo.constant dense<[[18, 1, 6, 21], [24, 1, 12, 5]]> : tensor<2x4xi32>
  %scattered = "stablehlo.scatter"(%x, %columns, %updates) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = func.call @gcd(%a, %b) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0], inserted_window_dims = [1], scatter_dims_to_operand_dims = [1], index_vector_dim = 1>}
    : (tensor<2x5xi32>, tensor<4xi32>, tensor<2x4xi32>) -> tensor<2x5xi32>
  check.expect_eq_const %scattered, dense<[[12, 18, 3, 45, 7], [8, 20, 4, 14, 1]]> : tensor<2x5xi32>

  %by_last_digit = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %left = stablehlo.remainder %a, %modulus : tensor<i32>
    %right = stablehlo.remainder %b, %modulus : tensor<i32>
    %less = stablehlo.compare LT, %left, %right : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) {dimension = 1 : i64, is_stable = true} : (tensor<2x5xi32>) -> tensor<2x5xi32>
  check.expect_eq_const %by_last_digit, dense<[[12, 45, 35, 27, 18], [20, 2, 14, 16, 8]]> : tensor<2x5xi32>

  %sources = stablehlo.constant dense<[[100, 200, 300], [400, 500, 600]]> : tensor<2x3xi32>
  %at_highest_digit = "stablehlo.select_and_scatter"(%x, %sources, %zero) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %left = stablehlo.remainder %a, %modulus : tensor<i32>
    %right = stablehlo.remainder %b, %modulus : tensor<i32>
    %keep = stablehlo.compare GE, %left, %right : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %keep : tensor<i1>
  }, {
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {window_dimensions = array<i64: 1, 3>, window_strides = array<i64: 1, 2>, padding = dense<[[0, 0], [1, 1]]> : tensor<2x2xi64>}
    : (tensor<2x5xi32>, tensor<2x3xi32>, tensor<i32>) -> tensor<2x5xi32>
  check.expect_eq_const %at_highest_digit, dense<[[0, 300, 0, 300, 0], [400, 0, 500, 600, 0]]> : tensor<2x5xi32>

  // A branch on single elements becomes a select.
  %largest = "stablehlo.reduce"(%x, %zero) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %first = stablehlo.compare GT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %c = "stablehlo.if"(%first) ({ stablehlo.return %a : tensor<i32> }, { stablehlo.return %b : tensor<i32> }) : (tensor<i1>) -> tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {dimensions = array<i64: 0, 1>} : (tensor<2x5xi32>, tensor<i32>) -> tensor<i32>
  check.expect_eq_const %largest, dense<45> : tensor<i32>
  return
}
