// RUN: hloc opt %s --flatten-tuples | FileCheck %s

// CHECK-LABEL: @main(%arg0: tensor<2xf32>, %arg1: tensor<i1>, %arg2: tensor<2xf32> {tf.aliasing_output = 0 : i32}) -> tensor<2xf32>
// CHECK-NEXT: %[[R:.*]]:2 = stablehlo.while
// CHECK: call @step({{.*}}) : (tensor<2xf32>, tensor<i1>) -> (tensor<2xf32>, tensor<i1>)
// CHECK: return %[[R]]#0 : tensor<2xf32>
// CHECK-NOT: {{tuple|token}}
!Pair = tuple<tensor<2xf32>, tuple<!stablehlo.token, tensor<i1>>>
func.func @main(%pair: !Pair, %z: tensor<2xf32> {tf.aliasing_output = 1 : i32}) -> (!stablehlo.token, tensor<2xf32>) {
  %last = stablehlo.while(%state = %pair) : !Pair
  cond {
    %inner = stablehlo.get_tuple_element %state[1] : (!Pair) -> tuple<!stablehlo.token, tensor<i1>>
    %more = stablehlo.get_tuple_element %inner[1] : (tuple<!stablehlo.token, tensor<i1>>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = func.call @step(%state) : (!Pair) -> !Pair
    stablehlo.return %next : !Pair
  }
  %x = stablehlo.get_tuple_element %last[0] : (!Pair) -> tensor<2xf32>
  %token = stablehlo.create_token : !stablehlo.token
  return %token, %x : !stablehlo.token, tensor<2xf32>
}

func.func private @step(%pair: !Pair) -> !Pair {
  return %pair : !Pair
}
