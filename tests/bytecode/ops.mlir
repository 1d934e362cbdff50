// One op for each way that VHLO stores an attribute, with nothing newer than StableHLO 0.9. generate.py serializes it.
module @ops {
  func.func public @main(%x: tensor<2x4xf32> {jax.arg_info = "x"}, %i: tensor<2x1xi32>)
      -> (tensor<2x2xf32>, tensor<2x4xf32>, tensor<1x2x1xf32>, tensor<2x3xcomplex<f32>>, tensor<2x2xf32>, tensor<9xi1>,
          tensor<3xi1>, tensor<3xf32>, tensor<2x4xf32>, tensor<2x3xf32>) {
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %dot = stablehlo.dot_general %x, %x, contracting_dims = [1] x [1], precision = [HIGH, HIGHEST]
        : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x2xf32>
    %rows = "stablehlo.gather"(%x, %i) {slice_sizes = array<i64: 1, 4>, dimension_numbers = #stablehlo.gather<
        offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
        : (tensor<2x4xf32>, tensor<2x1xi32>) -> tensor<2x4xf32>
    %added = "stablehlo.scatter"(%x, %i, %rows) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %sum = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %sum : tensor<f32>
    }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0],
        scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
        : (tensor<2x4xf32>, tensor<2x1xi32>, tensor<2x4xf32>) -> tensor<2x4xf32>
    %signal = stablehlo.reshape %x : (tensor<2x4xf32>) -> tensor<1x4x2xf32>
    %taps = stablehlo.constant dense<[[[1.0], [2.0]], [[-3.0], [0.5]]]> : tensor<2x2x1xf32>
    %conv = stablehlo.convolution(%signal, %taps) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f],
        window = {stride = [2], pad = [[1, 0]], rhs_dilate = [2], reverse = [true]}
        {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
        : (tensor<1x4x2xf32>, tensor<2x2x1xf32>) -> tensor<1x2x1xf32>
    %spectrum = stablehlo.fft %x, type = RFFT, length = [4] : (tensor<2x4xf32>) -> tensor<2x3xcomplex<f32>>
    %solved = "stablehlo.triangular_solve"(%dot, %dot) {left_side = true, lower = false, unit_diagonal = true,
        transpose_a = #stablehlo<transpose TRANSPOSE>} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
    %mask = stablehlo.constant dense<[true, false, false, true, true, false, false, false, true]> : tensor<9xi1>
    %all = stablehlo.constant dense<true> : tensor<3xi1>
    %small = stablehlo.constant dense<[-1.5, 0.25, 448.0]> : tensor<3xf8E4M3FN>
    %nibbles = stablehlo.constant dense<[-8, 7, -1]> : tensor<3xi4>
    %wide = stablehlo.convert %small : (tensor<3xf8E4M3FN>) -> tensor<3xf32>
    %whole = stablehlo.convert %nibbles : (tensor<3xi4>) -> tensor<3xf32>
    %mixed = stablehlo.multiply %wide, %whole : tensor<3xf32>
    %looped = call @halve(%x) : (tensor<2x4xf32>) -> tensor<2x4xf32>
    %padded = stablehlo.pad %dot, %zero, low = [0, -1], high = [0, 1], interior = [0, 1]
        : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x3xf32>
    return %dot, %added, %conv, %spectrum, %solved, %mask, %all, %mixed, %looped, %padded
        : tensor<2x2xf32>, tensor<2x4xf32>, tensor<1x2x1xf32>, tensor<2x3xcomplex<f32>>, tensor<2x2xf32>, tensor<9xi1>,
          tensor<3xi1>, tensor<3xf32>, tensor<2x4xf32>, tensor<2x3xf32>
  }

  func.func private @halve(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
    %start = stablehlo.constant dense<-2> : tensor<i64>
    %one = stablehlo.constant dense<1> : tensor<i64>
    %loop:2 = stablehlo.while(%n = %start, %y = %x) : tensor<i64>, tensor<2x4xf32> cond {
      %more = stablehlo.compare LT, %n, %one, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %next = stablehlo.add %n, %one : tensor<i64>
      %factor = stablehlo.constant dense<0.55> : tensor<2x4xf32>
      %scaled = stablehlo.multiply %y, %factor : tensor<2x4xf32>
      %rounded = stablehlo.reduce_precision %scaled, format = e5m3 : tensor<2x4xf32>
      stablehlo.return %next, %rounded : tensor<i64>, tensor<2x4xf32>
    }
    return %loop#1 : tensor<2x4xf32>
  }
}
