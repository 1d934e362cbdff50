// The squared distance between two points.
func.func @main(%point: tensor<3xf32> loc("point"), %goal: tensor<3xf32> loc("goal")) -> tensor<f32> {
  %offset = stablehlo.subtract %point, %goal : tensor<3xf32>
  %squared = stablehlo.dot_general %offset, %offset, contracting_dims = [0] x [0] : (tensor<3xf32>, tensor<3xf32>) -> tensor<f32>
  return %squared : tensor<f32>
}
