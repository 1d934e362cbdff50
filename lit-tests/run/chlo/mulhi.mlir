// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-100, 77]> : tensor<2xi8>
  %y0 = stablehlo.constant dense<[99, 50]> : tensor<2xi8>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<2xi8>, tensor<2xi8>
  %r0 = "chlo.mulhi"(%in0#0, %in0#1) : (tensor<2xi8>, tensor<2xi8>) -> tensor<2xi8>
  check.expect_eq_const %r0, dense<[-39, 15]> : tensor<2xi8>

  %x1 = stablehlo.constant dense<[-4611686018427387909, 9223372036854775807]> : tensor<2xi64>
  %y1 = stablehlo.constant dense<[12345678901234567, -7]> : tensor<2xi64>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<2xi64>, tensor<2xi64>
  %r1 = "chlo.mulhi"(%in1#0, %in1#1) : (tensor<2xi64>, tensor<2xi64>) -> tensor<2xi64>
  check.expect_eq_const %r1, dense<[-3086419725308642, -4]> : tensor<2xi64>

  %x2 = stablehlo.constant dense<[18446744073709551615]> : tensor<1xui64>
  %y2 = stablehlo.constant dense<[18446744073709551613]> : tensor<1xui64>
  %in2:2 = stablehlo.optimization_barrier %x2, %y2 : tensor<1xui64>, tensor<1xui64>
  %r2 = "chlo.mulhi"(%in2#0, %in2#1) : (tensor<1xui64>, tensor<1xui64>) -> tensor<1xui64>
  check.expect_eq_const %r2, dense<[18446744073709551612]> : tensor<1xui64>
  return
}
