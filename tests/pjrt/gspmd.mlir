// sum(tanh(x @ w)) and x @ w on two devices, with XLA's older spelling of shardings.
module attributes {mhlo.num_partitions = 2 : i32} {
  func.func public @main(
      %w: tensor<8x4xf32> {mhlo.sharding = "{devices=[1,2]1,0}"},
      %x: tensor<6x8xf32> {mhlo.sharding = "{devices=[2,1]<=[2]}"})
      -> (tensor<f32>, tensor<6x4xf32> {mhlo.sharding = "{devices=[1,2]<=[2]}"}) {
    %product = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
        : (tensor<6x8xf32>, tensor<8x4xf32>) -> tensor<6x4xf32>
    %rows = stablehlo.custom_call @Sharding(%product) {mhlo.sharding = "{devices=[2,1]<=[2]}"}
        : (tensor<6x4xf32>) -> tensor<6x4xf32>
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %tanh = stablehlo.tanh %rows : tensor<6x4xf32>
    %sum = stablehlo.reduce(%tanh init: %zero) applies stablehlo.add across dimensions = [0, 1]
        : (tensor<6x4xf32>, tensor<f32>) -> tensor<f32>
    return %sum, %product : tensor<f32>, tensor<6x4xf32>
  }
}
