// Spellings that only MHLO or CHLO has, with their values.
// RUN: hloc run %s

func.func @main() {
  %x = mhlo.constant dense<[1.0, 5.0, 3.0]> : tensor<3xf32>
  %token = mhlo.create_token : !mhlo.token
  %later = mhlo.add_dependency %x, %token : (tensor<3xf32>, !mhlo.token) -> tensor<3xf32>
  %top:2 = mhlo.topk(%later, k = 1) : tensor<3xf32> -> (tensor<1xf32>, tensor<1xi32>)
  check.expect_eq_const %top#1, dense<1> : tensor<1xi32>

  %state = mhlo.constant dense<[1, 2]> : tensor<2xui64>
  %old:2 = "mhlo.rng_bit_generator"(%state) {rng_algorithm = #mhlo.rng_algorithm<THREE_FRY>}
    : (tensor<2xui64>) -> (tensor<2xui64>, tensor<4xui32>)
  %new:2 = stablehlo.rng_bit_generator %state, algorithm = THREE_FRY
    : (tensor<2xui64>) -> (tensor<2xui64>, tensor<4xui32>)
  check.expect_eq %old#1, %new#1 : tensor<4xui32>

  %z = "chlo.constant_like"(%x) {value = #complex.number<:f32 1.5, -2.0> : complex<f32>}
    : (tensor<3xf32>) -> tensor<3xcomplex<f32>>
  check.expect_eq_const %z, dense<(1.5, -2.0)> : tensor<3xcomplex<f32>>
  return
}
