// Slopes at kinks, and where a formula that a frontend writes is not finite, in both modes.
// RUN: hloc run %s

!T = tensor<3xf32>
!B = tensor<3xi1>
!I = tensor<3xi32>

// A tie with a constant zero gives nothing.
func.func private @relu(%x: !T) -> !T {
  %zero = stablehlo.constant dense<0.0> : !T
  %y = stablehlo.maximum %x, %zero : !T
  return %y : !T
}

// Any other tie shares.
func.func private @tie(%x: !T) -> !T {
  %one = stablehlo.constant dense<1.0> : !T
  %y = stablehlo.minimum %x, %one : !T
  return %y : !T
}

// Kinks that cancel.
func.func private @softplus(%x: !T) -> !T {
  %zero = stablehlo.constant dense<0.0> : !T
  %max = stablehlo.maximum %x, %zero : !T
  %abs = stablehlo.abs %x : !T
  %neg = stablehlo.negate %abs : !T
  %exp = stablehlo.exponential %neg : !T
  %log = stablehlo.log_plus_one %exp : !T
  %y = stablehlo.add %max, %log : !T
  return %y : !T
}

func.func private @celu(%x: !T) -> !T {
  %zero = stablehlo.constant dense<0.0> : !T
  %max = stablehlo.maximum %x, %zero : !T
  %min = stablehlo.minimum %x, %zero : !T
  %exp = stablehlo.exponential_minus_one %min : !T
  %y = stablehlo.add %max, %exp : !T
  return %y : !T
}

// This is x, by way of |x|.
func.func private @by_magnitude(%x: !T) -> !T {
  %zero = stablehlo.constant dense<0.0> : !T
  %abs = stablehlo.abs %x : !T
  %neg = stablehlo.negate %abs : !T
  %above = stablehlo.compare GT, %x, %zero : (!T, !T) -> !B
  %y = stablehlo.select %above, %abs, %neg : !B, !T
  return %y : !T
}

// The exponential overflows.
func.func private @sigmoid(%x: !T) -> !T {
  %one = stablehlo.constant dense<1.0> : !T
  %neg = stablehlo.negate %x : !T
  %exp = stablehlo.exponential %neg : !T
  %sum = stablehlo.add %one, %exp : !T
  %y = stablehlo.divide %one, %sum : !T
  return %y : !T
}

// A branch that is not taken has no say.
func.func private @guarded(%x: !T) -> !T {
  %zero = stablehlo.constant dense<0.0> : !T
  %root = stablehlo.sqrt %x : !T
  %above = stablehlo.compare GT, %x, %zero : (!T, !T) -> !B
  %y = stablehlo.select %above, %root, %x : !B, !T
  return %y : !T
}

// Nor has one that two selects share.
func.func private @shared(%x: !T) -> !T {
  %zero = stablehlo.constant dense<0.0> : !T
  %one = stablehlo.constant dense<1.0> : !T
  %log = stablehlo.log %x : !T
  %above = stablehlo.compare GT, %x, %zero : (!T, !T) -> !B
  %first = stablehlo.select %above, %log, %zero : !B, !T
  %second = stablehlo.select %above, %log, %one : !B, !T
  %y = stablehlo.add %first, %second : !T
  return %y : !T
}

func.func private @power(%x: !T) -> !T {
  %one = stablehlo.constant dense<1.0> : !T
  %two = stablehlo.add %one, %one : !T
  %y = stablehlo.power %x, %two : !T
  return %y : !T
}

func.func private @modulus(%x: !T) -> !T {
  %zero = stablehlo.constant dense<0.0> : !T
  %a = chlo.square %x : !T -> !T
  %b = chlo.square %zero : !T -> !T
  %sum = stablehlo.add %a, %b : !T
  %y = stablehlo.sqrt %sum : !T
  return %y : !T
}

func.func private @xlogy(%x: !T) -> !T {
  %zero = stablehlo.constant dense<0.0> : !T
  %one = stablehlo.constant dense<1.0> : !T
  %e = stablehlo.exponential %one : !T
  %log = stablehlo.log %e : !T
  %product = stablehlo.multiply %x, %log : !T
  %nonzero = stablehlo.compare NE, %x, %zero : (!T, !T) -> !B
  %nan = stablehlo.compare NE, %e, %e : (!T, !T) -> !B
  %either = stablehlo.or %nonzero, %nan : !B
  %y = stablehlo.select %either, %product, %zero : !B, !T
  return %y : !T
}

// Only after a range reduction is this select a patch on the sign of zero.
func.func private @sinc(%given: !T) -> !T {
  %whole = stablehlo.round_nearest_even %given : !T
  %x = stablehlo.subtract %given, %whole : !T
  %zero = stablehlo.constant dense<0.0> : !T
  %nought = stablehlo.compare EQ, %x, %zero : (!T, !T) -> !B
  %y = stablehlo.select %nought, %zero, %x : !B, !T
  return %y : !T
}

func.func private @pruned(%x: !T) -> !T {
  %zero = stablehlo.constant dense<0.0> : !T
  %nought = stablehlo.compare EQ, %x, %zero : (!T, !T) -> !B
  %y = stablehlo.select %nought, %zero, %x : !B, !T
  return %y : !T
}

// Bits with another sign.
func.func private @flipped(%x: !T) -> !T {
  %bits = stablehlo.bitcast_convert %x : (!T) -> !I
  %sign = stablehlo.constant dense<-2147483648> : !I
  %other = stablehlo.xor %bits, %sign : !I
  %y = stablehlo.bitcast_convert %other : (!I) -> !T
  return %y : !T
}

func.func @main() {
  %one = stablehlo.constant dense<1.0> : !T
  %points = stablehlo.constant dense<[0.0, 1.0, -1000.0]> : !T
  %x = stablehlo.optimization_barrier %points : !T

  %relu:2 = gradient.vjp "auto" @relu(%x) cotangents(%one) : (!T, !T) -> (!T, !T)
  %relu_forward:2 = gradient.jvp "auto" @relu(%x) tangents(%one) : (!T, !T) -> (!T, !T)
  check.expect_almost_eq_const %relu#1, dense<[0.0, 1.0, 0.0]> : !T
  check.expect_almost_eq %relu_forward#1, %relu#1 : !T

  %tie:2 = gradient.vjp "auto" @tie(%x) cotangents(%one) : (!T, !T) -> (!T, !T)
  %tie_forward:2 = gradient.jvp "auto" @tie(%x) tangents(%one) : (!T, !T) -> (!T, !T)
  check.expect_almost_eq_const %tie#1, dense<[1.0, 0.5, 1.0]> : !T
  check.expect_almost_eq %tie_forward#1, %tie#1 : !T

  %softplus:2 = gradient.vjp "auto" @softplus(%x) cotangents(%one) : (!T, !T) -> (!T, !T)
  %softplus_forward:2 = gradient.jvp "auto" @softplus(%x) tangents(%one) : (!T, !T) -> (!T, !T)
  check.expect_almost_eq_const %softplus#1, dense<[0.5, 0.731059, 0.0]> : !T
  check.expect_almost_eq %softplus_forward#1, %softplus#1 : !T

  %celu:2 = gradient.vjp "auto" @celu(%x) cotangents(%one) : (!T, !T) -> (!T, !T)
  %celu_forward:2 = gradient.jvp "auto" @celu(%x) tangents(%one) : (!T, !T) -> (!T, !T)
  check.expect_almost_eq_const %celu#1, dense<[1.0, 1.0, 0.0]> : !T
  check.expect_almost_eq %celu_forward#1, %celu#1 : !T

  %by_magnitude:2 = gradient.vjp "auto" @by_magnitude(%x) cotangents(%one) : (!T, !T) -> (!T, !T)
  %by_magnitude_forward:2 = gradient.jvp "auto" @by_magnitude(%x) tangents(%one) : (!T, !T) -> (!T, !T)
  check.expect_almost_eq_const %by_magnitude#1, dense<1.0> : !T
  check.expect_almost_eq %by_magnitude_forward#1, %by_magnitude#1 : !T

  %sigmoid:2 = gradient.vjp "auto" @sigmoid(%x) cotangents(%one) : (!T, !T) -> (!T, !T)
  %sigmoid_forward:2 = gradient.jvp "auto" @sigmoid(%x) tangents(%one) : (!T, !T) -> (!T, !T)
  check.expect_almost_eq_const %sigmoid#1, dense<[0.25, 0.196612, 0.0]> : !T
  check.expect_almost_eq %sigmoid_forward#1, %sigmoid#1 : !T

  %guarded:2 = gradient.vjp "auto" @guarded(%x) cotangents(%one) : (!T, !T) -> (!T, !T)
  %guarded_forward:2 = gradient.jvp "auto" @guarded(%x) tangents(%one) : (!T, !T) -> (!T, !T)
  check.expect_almost_eq_const %guarded#1, dense<[1.0, 0.5, 1.0]> : !T
  check.expect_almost_eq %guarded_forward#1, %guarded#1 : !T

  %shared:2 = gradient.vjp "auto" @shared(%x) cotangents(%one) : (!T, !T) -> (!T, !T)
  %shared_forward:2 = gradient.jvp "auto" @shared(%x) tangents(%one) : (!T, !T) -> (!T, !T)
  check.expect_almost_eq_const %shared#1, dense<[0.0, 2.0, 0.0]> : !T
  check.expect_almost_eq %shared_forward#1, %shared#1 : !T

  %power:2 = gradient.vjp "auto" @power(%x) cotangents(%one) : (!T, !T) -> (!T, !T)
  %power_forward:2 = gradient.jvp "auto" @power(%x) tangents(%one) : (!T, !T) -> (!T, !T)
  check.expect_almost_eq_const %power#1, dense<[0.0, 2.0, -2000.0]> : !T
  check.expect_almost_eq %power_forward#1, %power#1 : !T

  %modulus:2 = gradient.vjp "auto" @modulus(%x) cotangents(%one) : (!T, !T) -> (!T, !T)
  %modulus_forward:2 = gradient.jvp "auto" @modulus(%x) tangents(%one) : (!T, !T) -> (!T, !T)
  check.expect_almost_eq_const %modulus#1, dense<[0.0, 1.0, -1.0]> : !T
  check.expect_almost_eq %modulus_forward#1, %modulus#1 : !T

  %xlogy:2 = gradient.vjp "auto" @xlogy(%x) cotangents(%one) : (!T, !T) -> (!T, !T)
  %xlogy_forward:2 = gradient.jvp "auto" @xlogy(%x) tangents(%one) : (!T, !T) -> (!T, !T)
  check.expect_almost_eq_const %xlogy#1, dense<1.0> : !T
  check.expect_almost_eq %xlogy_forward#1, %xlogy#1 : !T

  %sinc:2 = gradient.vjp "auto" @sinc(%x) cotangents(%one) : (!T, !T) -> (!T, !T)
  %sinc_forward:2 = gradient.jvp "auto" @sinc(%x) tangents(%one) : (!T, !T) -> (!T, !T)
  check.expect_almost_eq_const %sinc#1, dense<1.0> : !T
  check.expect_almost_eq %sinc_forward#1, %sinc#1 : !T

  %pruned:2 = gradient.vjp "auto" @pruned(%x) cotangents(%one) : (!T, !T) -> (!T, !T)
  %pruned_forward:2 = gradient.jvp "auto" @pruned(%x) tangents(%one) : (!T, !T) -> (!T, !T)
  check.expect_almost_eq_const %pruned#1, dense<[0.0, 1.0, 1.0]> : !T
  check.expect_almost_eq %pruned_forward#1, %pruned#1 : !T

  %flipped:2 = gradient.vjp "auto" @flipped(%x) cotangents(%one) : (!T, !T) -> (!T, !T)
  %flipped_forward:2 = gradient.jvp "auto" @flipped(%x) tangents(%one) : (!T, !T) -> (!T, !T)
  check.expect_almost_eq_const %flipped#1, dense<-1.0> : !T
  check.expect_almost_eq %flipped_forward#1, %flipped#1 : !T
  return
}
