// RUN: hloc opt %s | hloc opt | FileCheck %s
// RUN: hloc opt %s --remove-shardings | FileCheck %s --check-prefix=REMOVED --implicit-check-not=sdy

// CHECK: "sdy.mesh"() {mesh = #sdy.mesh<["x"=1]>, sym_name = "mesh"}
sdy.mesh @mesh = <["x"=1]>

// CHECK: {sdy.sharding = #sdy.sharding<@mesh, [{"x"}]>}
// REMOVED: @main(%arg0: tensor<4xf32>)
// REMOVED-NEXT: %0 = stablehlo.negate %arg0
// REMOVED-NEXT: return %0
func.func @main(%x: tensor<4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"x"}]>}) -> tensor<4xf32> {
  // CHECK: "sdy.sharding_constraint"(%arg0) {sharding = #sdy.sharding<@mesh, [{?}]>}
  %0 = sdy.sharding_constraint %x <@mesh, [{?}]> : tensor<4xf32>
  // CHECK: "sdy.sharding_group"(%0) {group_id = 3 : i64}
  sdy.sharding_group %0 group_id=3 : tensor<4xf32>
  // CHECK: {in_shardings = #sdy.sharding_per_value<[<@mesh, [{"x"}]>]>, manual_axes = #sdy<manual_axes{"x"}>,
  %1 = sdy.manual_computation(%0) in_shardings=[<@mesh, [{"x"}]>] out_shardings=[<@mesh, [{"x"}]>] manual_axes={"x"}
      (%part: tensor<4xf32>) {
    %2 = stablehlo.negate %part : tensor<4xf32>
    sdy.return %2 : tensor<4xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
