// RUN: hloc run %s | FileCheck %s

// An algorithm speaks of floats. Integers stay exact, though tf32 could not hold this one.
// CHECK: tensor<i64> = 16777217
func.func @main() -> tensor<i64> {
  %x = stablehlo.constant dense<[16777216, 1]> : tensor<2xi64>
  %y = stablehlo.constant dense<1> : tensor<2xi64>
  %0 = stablehlo.dot_general %x, %y, contracting_dims = [0] x [0], algorithm = <
      lhs_precision_type = tf32, rhs_precision_type = tf32, accumulation_type = f32, lhs_component_count = 1,
      rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false>
      : (tensor<2xi64>, tensor<2xi64>) -> tensor<i64>
  return %0 : tensor<i64>
}
