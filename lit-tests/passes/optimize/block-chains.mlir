// RUN: hloc opt --block-chains %s | FileCheck %s

!Scores = tensor<2048x2048xf32>
!Rows = tensor<2048x16xf32>

// CHECK-LABEL: @scores_exist_a_block_at_a_time
// CHECK: stablehlo.while
// CHECK: stablehlo.dynamic_slice %arg0
// CHECK: stablehlo.exponential {{.*}} : tensor<64x2048xf32>
// CHECK: stablehlo.dynamic_update_slice
// CHECK-NOT: 2048x2048
func.func @scores_exist_a_block_at_a_time(%q: !Rows, %k: !Rows) -> !Rows {
  %0 = stablehlo.dot_general %q, %k, contracting_dims = [1] x [1] : (!Rows, !Rows) -> !Scores
  %1 = stablehlo.exponential %0 : !Scores
  %2 = stablehlo.dot_general %1, %k, contracting_dims = [1] x [0] : (!Scores, !Rows) -> !Rows
  return %2 : !Rows
}

// CHECK-LABEL: @a_huge_result_gains_nothing
// CHECK-NOT: stablehlo.while
func.func @a_huge_result_gains_nothing(%q: !Rows, %k: !Rows) -> !Scores {
  %0 = stablehlo.dot_general %q, %k, contracting_dims = [1] x [1] : (!Rows, !Rows) -> !Scores
  %1 = stablehlo.exponential %0 : !Scores
  return %1 : !Scores
}
