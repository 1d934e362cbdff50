// sum(tanh(x @ w)) and x @ w on a 2x2 mesh, with a constraint, and with the sum taken by hand.
module attributes {mhlo.num_partitions = 4 : i32} {
  sdy.mesh @mesh = <["a"=2, "b"=2]>
  func.func public @main(
      %w: tensor<8x4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"b", "a"}, {}]>},
      %x: tensor<6x8xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"a"}, {}]>})
      -> (tensor<1xf32>, tensor<6x4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"b"}, {"a"}]>}) {
    %product = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
        : (tensor<6x8xf32>, tensor<8x4xf32>) -> tensor<6x4xf32>
    %rows = sdy.sharding_constraint %product <@mesh, [{"a"}, {}]> : tensor<6x4xf32>
    %sum = sdy.manual_computation(%rows) in_shardings=[<@mesh, [{"a"}, {}]>] out_shardings=[<@mesh, [{}]>]
        manual_axes={"a", "b"} (%part: tensor<3x4xf32>) {
      %own = func.call @sum_of_tanh(%part) : (tensor<3x4xf32>) -> tensor<1xf32>
      %all = "stablehlo.all_reduce"(%own) ({
      ^bb0(%p: tensor<f32>, %q: tensor<f32>):
        %r = stablehlo.add %p, %q : tensor<f32>
        stablehlo.return %r : tensor<f32>
      }) {channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, use_global_device_ids,
          replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @mesh, axes = [#stablehlo.axis_ref<name = "a">]>}
          : (tensor<1xf32>) -> tensor<1xf32>
      sdy.return %all : tensor<1xf32>
    } : (tensor<6x4xf32>) -> tensor<1xf32>
    return %sum, %product : tensor<1xf32>, tensor<6x4xf32>
  }

  func.func private @sum_of_tanh(%x: tensor<3x4xf32>) -> tensor<1xf32> {
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %tanh = stablehlo.tanh %x : tensor<3x4xf32>
    %sum = stablehlo.reduce(%tanh init: %zero) applies stablehlo.add across dimensions = [0, 1]
        : (tensor<3x4xf32>, tensor<f32>) -> tensor<f32>
    %vector = stablehlo.reshape %sum : (tensor<f32>) -> tensor<1xf32>
    return %vector : tensor<1xf32>
  }
}
