// RUN: hloc run %s
// RUN: hloc run %s -O0

!V = tensor<3xf32>
func.func @main() {
  %c = stablehlo.constant dense<[1.0e+8, 1.001, -1.0e+8]> : !V
  %d = stablehlo.constant dense<[0.0, 1.001, 0.0]> : !V
  %ones = stablehlo.constant dense<1.0> : !V
  %x:2 = stablehlo.optimization_barrier %c, %d : !V, !V
  %wide = stablehlo.dot_general %x#0, %ones, contracting_dims = [0] x [0], algorithm = <lhs_precision_type = f64, rhs_precision_type = f64, accumulation_type = f64, lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false> : (!V, !V) -> tensor<f32>
  check.expect_eq_const %wide, dense<1.001> : tensor<f32>
  %narrow = stablehlo.dot_general %x#1, %ones, contracting_dims = [0] x [0], algorithm = <lhs_precision_type = bf16, rhs_precision_type = bf16, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false> : (!V, !V) -> tensor<f32>
  check.expect_eq_const %narrow, dense<1.0> : tensor<f32>
  %tensor_float = stablehlo.dot_general %x#1, %ones, contracting_dims = [0] x [0], algorithm = <lhs_precision_type = tf32, rhs_precision_type = tf32, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false> : (!V, !V) -> tensor<f32>
  check.expect_eq_const %tensor_float, dense<1.0009765625> : tensor<f32>
  return
}
