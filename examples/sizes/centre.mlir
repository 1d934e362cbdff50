// Subtracts from each row of a batch of signals its mean. Both the batch and the length are chosen by the caller.
func.func @main(%signals: tensor<?x?xf32> loc("signals")) -> (tensor<?x?xf32> {jax.result_info = "centred"}) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %rows = stablehlo.get_dimension_size %signals, dim = 0 : (tensor<?x?xf32>) -> tensor<i32>
  %length = stablehlo.get_dimension_size %signals, dim = 1 : (tensor<?x?xf32>) -> tensor<i32>
  %first = stablehlo.reshape %rows : (tensor<i32>) -> tensor<1xi32>
  %second = stablehlo.reshape %length : (tensor<i32>) -> tensor<1xi32>
  %shape = stablehlo.concatenate %first, %second, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %sums = stablehlo.reduce(%signals init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<?x?xf32>, tensor<f32>) -> tensor<?xf32>
  %count = stablehlo.convert %length : (tensor<i32>) -> tensor<f32>
  %all_sums = stablehlo.dynamic_broadcast_in_dim %sums, %shape, dims = [0]
      : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  %all_counts = stablehlo.dynamic_broadcast_in_dim %count, %shape, dims = []
      : (tensor<f32>, tensor<2xi32>) -> tensor<?x?xf32>
  %means = stablehlo.divide %all_sums, %all_counts : tensor<?x?xf32>
  %centred = stablehlo.subtract %signals, %means : tensor<?x?xf32>
  return %centred : tensor<?x?xf32>
}
