// RUN: hloc opt %s --simplify | FileCheck %s

// CHECK-LABEL: @equal_ops_are_merged
// CHECK: %[[SUM:.*]] = stablehlo.add
// CHECK-NEXT: stablehlo.multiply %[[SUM]], %[[SUM]]
func.func @equal_ops_are_merged(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %a = stablehlo.add %x, %y : tensor<4xf32>
  %b = stablehlo.add %y, %x : tensor<4xf32>
  %c = stablehlo.multiply %a, %b : tensor<4xf32>
  return %c : tensor<4xf32>
}

// CHECK-LABEL: @signed_zeros_and_nans_survive
// CHECK: stablehlo.add
// CHECK: stablehlo.multiply
// CHECK-NOT: stablehlo.subtract
func.func @signed_zeros_and_nans_survive(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<4xf32>
  %a = stablehlo.add %x, %zero : tensor<4xf32>
  %b = stablehlo.multiply %x, %zero : tensor<4xf32>
  %c = stablehlo.subtract %x, %zero : tensor<4xf32>
  return %a, %b, %c : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @constants_fold_and_wrap
// CHECK-NEXT: stablehlo.constant dense<[-56, 4]>
// CHECK-NEXT: return
func.func @constants_fold_and_wrap() -> tensor<2xi8> {
  %a = stablehlo.constant dense<[100, 2]> : tensor<2xi8>
  %b = stablehlo.add %a, %a : tensor<2xi8>
  return %b : tensor<2xi8>
}

// CHECK-LABEL: @barriers_stop_folding
// CHECK: stablehlo.add
func.func @barriers_stop_folding() -> tensor<2xi8> {
  %a = stablehlo.constant dense<[100, 2]> : tensor<2xi8>
  %b = stablehlo.optimization_barrier %a : tensor<2xi8>
  %c = stablehlo.add %b, %b : tensor<2xi8>
  return %c : tensor<2xi8>
}

// CHECK-LABEL: @views_cancel
// CHECK-NEXT: return %arg1
func.func @views_cancel(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %a = stablehlo.concatenate %x, %y, dim = 0 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<4x3xf32>
  %b = stablehlo.slice %a [2:4, 0:3] : (tensor<4x3xf32>) -> tensor<2x3xf32>
  %c = stablehlo.transpose %b, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %d = stablehlo.transpose %c, dims = [1, 0] : (tensor<3x2xf32>) -> tensor<2x3xf32>
  return %d : tensor<2x3xf32>
}

// CHECK-LABEL: @work_moves_before_a_broadcast
// CHECK-NEXT: stablehlo.exponential %arg0 : tensor<3xf32>
// CHECK-NEXT: stablehlo.broadcast_in_dim
func.func @work_moves_before_a_broadcast(%x: tensor<3xf32>) -> tensor<9x3xf32> {
  %a = stablehlo.broadcast_in_dim %x, dims = [1] : (tensor<3xf32>) -> tensor<9x3xf32>
  %b = stablehlo.exponential %a : tensor<9x3xf32>
  return %b : tensor<9x3xf32>
}

// The second carry never changes and the fourth is never needed.
// CHECK-LABEL: @loops_lose_idle_carries
// CHECK: stablehlo.exponential %arg0
// CHECK: stablehlo.while({{.*}}) : tensor<i32>, tensor<4xf32>{{$}}
// CHECK-NOT: stablehlo.sine
func.func @loops_lose_idle_carries(%x: tensor<4xf32>, %i0: tensor<i32>, %n: tensor<i32>) -> tensor<4xf32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:4 = stablehlo.while(%i = %i0, %same = %x, %sum = %x, %idle = %x) : tensor<i32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
  cond {
    %go = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %e = stablehlo.exponential %same : tensor<4xf32>
    %s = stablehlo.add %sum, %e : tensor<4xf32>
    %w = stablehlo.sine %idle : tensor<4xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %same, %s, %w : tensor<i32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
  }
  return %r#2 : tensor<4xf32>
}

// CHECK-LABEL: @short_loops_unroll
// CHECK-COUNT-3: stablehlo.sine
// CHECK-NEXT: return
func.func @short_loops_unroll(%x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %five = stablehlo.constant dense<5> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %y = %x) : tensor<i32>, tensor<4xf32>
  cond {
    %go = stablehlo.compare LT, %i, %five : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %s = stablehlo.sine %y : tensor<4xf32>
    %next = stablehlo.add %i, %two : tensor<i32>
    stablehlo.return %next, %s : tensor<i32>, tensor<4xf32>
  }
  return %r#1 : tensor<4xf32>
}

// CHECK-LABEL: @a_case_out_of_range_takes_the_last_branch
// CHECK-NEXT: return %arg1
func.func @a_case_out_of_range_takes_the_last_branch(%x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {
  %i = stablehlo.constant dense<-1> : tensor<i32>
  %r = "stablehlo.case"(%i) ({ stablehlo.return %x : tensor<f32> }, { stablehlo.return %y : tensor<f32> }) : (tensor<i32>) -> tensor<f32>
  return %r : tensor<f32>
}

// CHECK-LABEL: @a_maximum_with_zero_is_not_negative
// CHECK-DAG: %[[TRUE:.*]] = stablehlo.constant dense<true>
// CHECK-DAG: %[[TEST:.*]] = stablehlo.compare GE, {{.*}} : (tensor<4xf32>
// CHECK: return %[[TRUE]], %[[TEST]]
func.func @a_maximum_with_zero_is_not_negative(%i: tensor<4xi32>, %x: tensor<4xf32>) -> (tensor<4xi1>, tensor<4xi1>) {
  %zero = stablehlo.constant dense<0> : tensor<4xi32>
  %j = stablehlo.maximum %i, %zero : tensor<4xi32>
  %always = stablehlo.compare GE, %j, %zero : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi1>
  %nought = stablehlo.constant dense<0.0> : tensor<4xf32>
  %y = stablehlo.maximum %x, %nought : tensor<4xf32>
  %unless_nan = stablehlo.compare GE, %y, %nought : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  return %always, %unless_nan : tensor<4xi1>, tensor<4xi1>
}
