// RUN: hloc opt %s --split-input-file --verify-diagnostics --fix-shapes

// expected-error @+1 {{argument 1 has the symbolic shape tensor<?x4xf32>; fix it with --shape 1=8x4}}
func.func @main(%x: tensor<f32>, %y: tensor<?x4xf32>) {
  return
}

// -----

func.func @main(%size: tensor<1xi32>) -> tensor<?xf32> {
  // expected-error @+1 {{stablehlo.dynamic_iota has a size that depends on data, and no bound}}
  %0 = stablehlo.dynamic_iota %size, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

func.func @main(%x: tensor<4xf32>, %size: tensor<i32>) -> tensor<?xf32, #stablehlo.bounds<4>> {
  // expected-error @+1 {{stablehlo.set_dimension_size has a size that depends on data, and no bound}}
  %0 = stablehlo.set_dimension_size %x, %size, dim = 0 : (tensor<4xf32>, tensor<i32>) -> tensor<?xf32, #stablehlo.bounds<4>>
  return %0 : tensor<?xf32, #stablehlo.bounds<4>>
}

// -----

func.func @main(%x: tensor<5xf32>) {
  %size = stablehlo.get_dimension_size %x, dim = 0 : (tensor<5xf32>) -> tensor<i32>
  %eight = stablehlo.constant dense<8> : tensor<i32>
  %enough = stablehlo.compare GE, %size, %eight : (tensor<i32>, tensor<i32>) -> tensor<i1>
  // expected-error @+1 {{need 8 rows, found 5}}
  stablehlo.custom_call @shape_assertion(%enough, %size, %eight) {error_message = "need {1} rows, found {0}", has_side_effect = true} : (tensor<i1>, tensor<i32>, tensor<i32>) -> ()
  return
}

// -----

func.func @main(%x: tensor<2xf32>, %y: tensor<3xf32>) -> tensor<?xf32> {
  %open = stablehlo.convert %x : (tensor<2xf32>) -> tensor<?xf32>
  // expected-error @+1 {{stablehlo.add}}
  %0 = stablehlo.add %open, %y : (tensor<?xf32>, tensor<3xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

func.func @main(%x: tensor<2xf32>, %more: tensor<i1>) -> tensor<?xf32> {
  %open = stablehlo.convert %x : (tensor<2xf32>) -> tensor<?xf32>
  // expected-error @+1 {{a shape depends on the path taken at run time (tensor<2xf32> or tensor<4xf32>)}}
  %0 = stablehlo.while(%y = %open) : tensor<?xf32>
  cond {
    stablehlo.return %more : tensor<i1>
  } do {
    %longer = stablehlo.concatenate %y, %y, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    stablehlo.return %longer : tensor<?xf32>
  }
  return %0 : tensor<?xf32>
}

// -----

func.func @main(%x: tensor<2xf32>, %y: tensor<3xf32>) {
  %of_x = shape.shape_of %x : tensor<2xf32> -> tensor<1xindex>
  %of_y = shape.shape_of %y : tensor<3xf32> -> tensor<1xindex>
  // expected-error @+1 {{cannot broadcast the shapes [[2], [3]] to one}}
  %fits = shape.cstr_broadcastable %of_x, %of_y : tensor<1xindex>, tensor<1xindex>
  return
}

// -----

func.func @main(%x: tensor<6xf32>) -> tensor<?x?xf32> {
  %shape = stablehlo.constant dense<[-2, -3]> : tensor<2xi64>
  %computed = stablehlo.add %shape, %shape : tensor<2xi64>
  // expected-error @+1 {{is given the shape [-4, -6]}}
  %0 = stablehlo.dynamic_reshape %x, %computed : (tensor<6xf32>, tensor<2xi64>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}
