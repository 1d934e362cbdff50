// RUN: hloc run %s

!S = tensor<f64>

func.func private @fourth_power(%x: !S) -> !S {
  %0 = stablehlo.multiply %x, %x : !S
  %1 = stablehlo.multiply %0, %0 : !S
  return %1 : !S
}
func.func private @first(%x: !S) -> !S {
  %0 = gradient.grad "auto" @fourth_power(%x) : (!S) -> !S
  return %0 : !S
}
func.func private @second(%x: !S) -> !S {
  %one = stablehlo.constant dense<1.0> : !S
  %0:2 = gradient.jvp "auto" @first(%x) tangents(%one) : (!S, !S) -> (!S, !S)
  return %0#1 : !S
}

// x * stop(x), whose stop holds at every order.
func.func private @stopped(%x: !S) -> !S {
  %0 = gradient.stop %x : !S
  %1 = stablehlo.multiply %x, %0 : !S
  return %1 : !S
}
func.func private @stopped_slope(%x: !S) -> !S {
  %0 = gradient.grad "auto" @stopped(%x) : (!S) -> !S
  return %0 : !S
}

// Three steps of descent on x^2 give x (1 - 2 rate)^3.
func.func private @square(%x: !S) -> !S {
  %0 = stablehlo.multiply %x, %x : !S
  return %0 : !S
}
func.func private @train(%start: !S, %rate: !S) -> !S {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %three = stablehlo.constant dense<3> : tensor<i32>
  %loop:2 = stablehlo.while(%i = %zero, %x = %start) : tensor<i32>, !S cond {
    %more = stablehlo.compare LT, %i, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %loss:2 = gradient.value_and_grad "auto" @square(%x) : (!S) -> (!S, !S)
    %step = stablehlo.multiply %rate, %loss#1 : !S
    %moved = stablehlo.subtract %x, %step : !S
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %moved : tensor<i32>, !S
  }
  return %loop#1 : !S
}

func.func @main() {
  %two = stablehlo.constant dense<2.0> : !S
  %rate = stablehlo.constant dense<0.25> : !S
  %x = stablehlo.optimization_barrier %two : !S

  %third = gradient.grad "auto" @second(%x) : (!S) -> !S
  check.expect_eq_const %third, dense<48.0> : !S

  %stopped:2 = gradient.value_and_grad "auto" @stopped_slope(%x) : (!S) -> (!S, !S)
  check.expect_eq_const %stopped#0, dense<2.0> : !S
  check.expect_eq_const %stopped#1, dense<0.0> : !S

  %trained:2 = gradient.value_and_grad "auto" @train(%x, %rate) {diffArgIndices = dense<1> : tensor<1xi64>} : (!S, !S) -> (!S, !S)
  check.expect_eq_const %trained#0, dense<0.25> : !S
  check.expect_eq_const %trained#1, dense<-3.0> : !S

  // Forward differences of x^2 give 2 x + h.
  %quotient = gradient.grad "fd" @square(%x) {finiteDiffParam = 0.5 : f64} : (!S) -> !S
  check.expect_eq_const %quotient, dense<4.5> : !S
  %along:2 = gradient.jvp "fd" @first(%x) tangents(%rate) : (!S, !S) -> (!S, !S)
  check.expect_almost_eq_const %along#1, dense<12.0> : !S
  %back:2 = gradient.vjp "fd" @square(%x) cotangents(%rate) : (!S, !S) -> (!S, !S)
  check.expect_almost_eq_const %back#1, dense<1.0> : !S
  return
}
