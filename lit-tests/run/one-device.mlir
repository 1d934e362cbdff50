// RUN: hloc run %s

// With one device, a collective passes its data on.
!T = tensor<2xf32>
func.func @main() {
  %c = stablehlo.constant dense<[1.0, 2.0]> : !T
  %x = stablehlo.optimization_barrier %c : !T
  %0 = "stablehlo.all_reduce"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {replica_groups = dense<0> : tensor<1x1xi64>} : (!T) -> !T
  %1 = "stablehlo.all_gather"(%0) {all_gather_dim = 0, replica_groups = dense<0> : tensor<1x1xi64>} : (!T) -> !T
  %2 = "stablehlo.all_to_all"(%1) {split_dimension = 0, concat_dimension = 0, split_count = 1,
                                   replica_groups = dense<0> : tensor<1x1xi64>} : (!T) -> !T
  %3 = "stablehlo.collective_permute"(%2) {source_target_pairs = dense<0> : tensor<1x2xi64>} : (!T) -> !T
  check.expect_eq_const %3, dense<[1.0, 2.0]> : !T
  %4 = "stablehlo.collective_permute"(%2) {source_target_pairs = dense<> : tensor<0x2xi64>} : (!T) -> !T
  check.expect_eq_const %4, dense<0.0> : !T
  stablehlo.custom_call @dce_sink(%4) {has_side_effect = true} : (!T) -> ()
  return
}
