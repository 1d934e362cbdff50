// RUN: hloc compile %s -o %t.o --header - | FileCheck %s --check-prefix=DECLARED
// RUN: hloc compile %s -o %t.o --header - --alias 0=0 | FileCheck %s --check-prefix=GIVEN
// RUN: not hloc compile %s -o %t.o --alias 2=0 2>&1 | FileCheck %s --check-prefix=SIZE
// RUN: not hloc compile %s -o %t.o --alias 0=1 2>&1 | FileCheck %s --check-prefix=RANGE
// RUN: not hloc compile %s -o %t.o --alias 0=0,1=0 2>&1 | FileCheck %s --check-prefix=TWICE

// DECLARED: in_b and out_sum may be the same pointer
// GIVEN: in_a and out_sum may be the same pointer
// GIVEN-NOT: in_b and
// SIZE: error: input 2 cannot alias output 0: tensor<f32> is not tensor<4xf32>
// RANGE: error: input 0 cannot alias output 1: there is no such output
// TWICE: error: input 1 cannot alias output 0: one of them is already in another pair

module attributes {mhlo.input_output_alias = [
  {alias = {kind = "may_alias", parameter_index = array<i64>, parameter_number = 1 : i64}, output_index = array<i64>}
]} {
  func.func @main(%a: tensor<4xf32> loc("a"), %b: tensor<4xf32> loc("b"), %c: tensor<f32>)
      -> (tensor<4xf32> {jax.result_info = "sum"}) {
    %0 = stablehlo.add %a, %b : tensor<4xf32>
    return %0 : tensor<4xf32>
  }
}
