// RUN: hloc opt %s --split-input-file --verify-diagnostics --list-replica-groups | FileCheck %s

// CHECK: replica_groups = dense<{{\[}}[0, 4], [1, 5], [2, 6], [3, 7]]>
// CHECK: replica_groups = dense<{{\[}}[0, 4, 1, 5], [2, 6, 3, 7]]>
// CHECK: replica_groups = dense<{{\[}}[3, 2], [1, 0]]>
sdy.mesh @mesh = <["a"=2, "b"=4]>
func.func @main(%x: tensor<4xf32>) {
  %0 = "stablehlo.collective_broadcast"(%x) {replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @mesh,
      axes = [#stablehlo.axis_ref<name = "a">]>} : (tensor<4xf32>) -> tensor<4xf32>
  %1 = "stablehlo.collective_broadcast"(%x) {replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @mesh,
      axes = [#stablehlo.axis_ref<name = "b", sub_axis_info = (2)2>, #stablehlo.axis_ref<name = "a">]>}
      : (tensor<4xf32>) -> tensor<4xf32>
  %2 = "stablehlo.collective_broadcast"(%x) {replica_groups = #stablehlo.replica_group_mesh_axes<
      mesh = #stablehlo.mesh<axes = [<name = "x", size = 2>, <name = "y", size = 2>],
                             device_ids = dense<[3, 2, 1, 0]> : tensor<4xi64>>,
      axes = [#stablehlo.axis_ref<name = "y">]>} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

sdy.mesh @mesh = <["a"=2, "b"=2]>
func.func @main(%x: tensor<4xf32>) {
  // expected-error @+1 {{do not name distinct axes of a mesh}}
  %0 = "stablehlo.collective_broadcast"(%x) {replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @mesh,
      axes = [#stablehlo.axis_ref<name = "a">, #stablehlo.axis_ref<name = "a">]>} : (tensor<4xf32>) -> tensor<4xf32>
  return
}
