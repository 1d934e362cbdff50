// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %y0 = stablehlo.constant dense<3> : tensor<i32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<2xf32>, tensor<i32>
  %inner = stablehlo.tuple %in0#1 : tuple<tensor<i32>>
  %outer = stablehlo.tuple %inner, %in0#0 : tuple<tuple<tensor<i32>>, tensor<2xf32>>
  %r0 = stablehlo.get_tuple_element %outer[1] : (tuple<tuple<tensor<i32>>, tensor<2xf32>>) -> tensor<2xf32>
  check.expect_eq_const %r0, dense<[1.0, 2.0]> : tensor<2xf32>
  return
}
