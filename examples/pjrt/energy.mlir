// The sum of the cubes of three numbers.
func.func @main(%x: tensor<3xf32>) -> tensor<f32> {
  %squares = stablehlo.multiply %x, %x : tensor<3xf32>
  %energy = stablehlo.dot_general %squares, %x, contracting_dims = [0] x [0], precision = [HIGHEST, HIGHEST]
      : (tensor<3xf32>, tensor<3xf32>) -> tensor<f32>
  return %energy : tensor<f32>
}
