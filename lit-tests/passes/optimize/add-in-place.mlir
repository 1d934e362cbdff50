// RUN: hloc opt %s --add-in-place | FileCheck %s

// The whole array is added to only while it may hold a -0, which one more carry says.
// CHECK: stablehlo.while({{.*}}) : tensor<i64>, tensor<64x32xf32>, tensor<i1>
// CHECK: %[[OLD:.*]] = stablehlo.dynamic_slice
// CHECK: %[[NEW:.*]] = stablehlo.add %arg1, %[[OLD]] : tensor<1x32xf32>
// CHECK: %[[CLEAN:.*]]:2 = stablehlo.while
// CHECK: stablehlo.dynamic_update_slice %[[CLEAN]]#1, %[[NEW]]
func.func @main(%start: tensor<64x32xf32>, %row: tensor<1x32xf32>, %trips: tensor<i64>) -> tensor<64x32xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i64>
  %one = stablehlo.constant dense<1> : tensor<i64>
  %zeros = stablehlo.constant dense<0.0> : tensor<64x32xf32>
  %end:2 = stablehlo.while(%i = %zero, %sum = %start) : tensor<i64>, tensor<64x32xf32>
  cond {
    %more = stablehlo.compare LT, %i, %trips : (tensor<i64>, tensor<i64>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %term = stablehlo.dynamic_update_slice %zeros, %row, %i, %zero : (tensor<64x32xf32>, tensor<1x32xf32>, tensor<i64>, tensor<i64>) -> tensor<64x32xf32>
    %more = stablehlo.add %sum, %term : tensor<64x32xf32>
    %next = stablehlo.add %i, %one : tensor<i64>
    stablehlo.return %next, %more : tensor<i64>, tensor<64x32xf32>
  }
  return %end#1 : tensor<64x32xf32>
}
