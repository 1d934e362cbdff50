// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  // The expected bits are XLA's.
  %x0 = stablehlo.constant dense<[81985529216486895, 18446744073709551614]> : tensor<2xui64>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<2xui64>
  %r0:2 = stablehlo.rng_bit_generator %in0, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3x3xui32>)
  check.expect_eq_const %r0#0, dense<[81985529216486895, 4]> : tensor<2xui64>
  check.expect_eq_const %r0#1, dense<[[2968789339, 188576916, 2862930057], [3784990900, 2901984476, 1798685940], [1973758215, 902882801, 2083461592]]> : tensor<3x3xui32>

  %x1 = stablehlo.constant dense<[81985529216486895, 18446744073709551614]> : tensor<2xui64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<2xui64>
  %r1:2 = stablehlo.rng_bit_generator %in1, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3xui64>)
  check.expect_eq_const %r1#0, dense<[81985529216486895, 1]> : tensor<2xui64>
  check.expect_eq_const %r1#1, dense<[16256412134126395739, 12463928418108273812, 7725297290937948297]> : tensor<3xui64>

  %x2 = stablehlo.constant dense<[81985529216486895, 18446744073709551614]> : tensor<2xui64>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<2xui64>
  %r2:2 = stablehlo.rng_bit_generator %in2, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<1x2x2xui8>)
  check.expect_eq_const %r2#0, dense<[81985529216486895, 0]> : tensor<2xui64>
  check.expect_eq_const %r2#1, dense<[[[91, 148], [180, 220]]]> : tensor<1x2x2xui8>

  %x3 = stablehlo.constant dense<[81985529216486895, 18446744073709551614]> : tensor<2xui64>
  %in3 = stablehlo.optimization_barrier %x3 : tensor<2xui64>
  %r3:2 = stablehlo.rng_bit_generator %in3, algorithm = PHILOX : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3x3xui32>)
  check.expect_eq_const %r3#0, dense<[81985529216486895, 1]> : tensor<2xui64>
  check.expect_eq_const %r3#1, dense<[[172511636, 1103493126, 3598856174], [948282324, 1105943027, 812877280], [1535849353, 2724394620, 1879495268]]> : tensor<3x3xui32>

  %x4 = stablehlo.constant dense<[81985529216486895, 18446744073709551614]> : tensor<2xui64>
  %in4 = stablehlo.optimization_barrier %x4 : tensor<2xui64>
  %r4:2 = stablehlo.rng_bit_generator %in4, algorithm = PHILOX : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3xui64>)
  check.expect_eq_const %r4#0, dense<[81985529216486895, 0]> : tensor<2xui64>
  check.expect_eq_const %r4#1, dense<[4739466887703318932, 4072841572553732078, 3491281334367377907]> : tensor<3xui64>

  %x5 = stablehlo.constant dense<[81985529216486895, 18446744073709551614]> : tensor<2xui64>
  %in5 = stablehlo.optimization_barrier %x5 : tensor<2xui64>
  %r5:2 = stablehlo.rng_bit_generator %in5, algorithm = PHILOX : (tensor<2xui64>) -> (tensor<2xui64>, tensor<1x2x2xui8>)
  check.expect_eq_const %r5#0, dense<[81985529216486895, 18446744073709551615]> : tensor<2xui64>
  check.expect_eq_const %r5#1, dense<[[[148, 6], [238, 212]]]> : tensor<1x2x2xui8>

  %x6 = stablehlo.constant dense<[81985529216486895, 18446744073709551614]> : tensor<2xui64>
  %in6 = stablehlo.optimization_barrier %x6 : tensor<2xui64>
  %r6:2 = stablehlo.rng_bit_generator %in6, algorithm = DEFAULT : (tensor<2xui64>) -> (tensor<2xui64>, tensor<ui32>)
  check.expect_eq_const %r6#0, dense<[81985529216486895, 18446744073709551615]> : tensor<2xui64>
  check.expect_eq_const %r6#1, dense<172511636> : tensor<ui32>
  return
}
