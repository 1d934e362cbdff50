// Each rule here says that the slope is 2 x^2, where the function's own is 1, so its use shows.
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %python -c "import numpy as n; n.savez('x', 3.); n.savez('seeded', 3., 1.)"
// RUN: hloc run %s --entry with_jvp --grad 0 --input x.npz | FileCheck %s --check-prefix=FIRST
// RUN: hloc run %s --entry with_jvp --jvp 0 --input seeded.npz | FileCheck %s --check-prefix=FIRST
// RUN: hloc run %s --entry with_vjp --grad 0 --input x.npz | FileCheck %s --check-prefix=FIRST
// RUN: hloc run %s --entry marked --grad 0 --input x.npz | FileCheck %s --check-prefix=FIRST
// RUN: hloc run %s --entry with_jvp --hessian 0 --input x.npz | FileCheck %s --check-prefix=SECOND
// RUN: hloc run %s --entry with_vjp --hessian 0 --input x.npz | FileCheck %s --check-prefix=SECOND
// RUN: hloc run %s --entry marked --input x.npz | FileCheck %s --check-prefix=PRIMAL
// RUN: not hloc run %s --entry with_vjp --jvp 0 --input seeded.npz 2>&1 | FileCheck %s --check-prefix=FORWARD
// RUN: not hloc check-grad %s --entry with_vjp --grad 0 --input x.npz 2>&1 | FileCheck %s --check-prefix=WRONG
// RUN: hloc compile %s --entry extern --grad 0 --allow-extern bessel --emit stablehlo -o - | FileCheck %s --check-prefix=EXTERN

// FIRST:   result 1: tensor<f64> = 18.0
// SECOND:  result 1: tensor<f64> = 12.0
// PRIMAL:  result 0: tensor<f64> = 6.0
// FORWARD: error: this function has a custom rule for reverse mode only

// WRONG:      worst: result 0, by input 0
// WRONG-NEXT: derivative 1.8000000000e1
// WRONG-NEXT: differences 1.0000
// WRONG:      error: the derivative disagrees with finite differences at 1 of 1 elements

// EXTERN: custom_call @bessel

!S = tensor<f64>

func.func @with_jvp(%x: !S) -> !S attributes {gradient.jvp = @rule} {
  return %x : !S
}

func.func @with_vjp(%x: !S) -> !S attributes {gradient.vjp = @rule} {
  return %x : !S
}

func.func @extern(%x: !S) -> !S attributes {gradient.vjp = @rule} {
  %0 = stablehlo.custom_call @bessel(%x) : (!S) -> !S
  return %0 : !S
}

func.func private @rule(%x: !S, %seed: !S) -> (!S, !S) {
  %0 = stablehlo.multiply %x, %x : !S
  %1 = stablehlo.add %0, %0 : !S
  %2 = stablehlo.multiply %1, %seed : !S
  return %x, %2 : !S, !S
}

// As JAX exports the markers.
func.func @marked(%x: !S) -> !S {
  %zero = stablehlo.constant dense<0.0> : !S
  %0:2 = stablehlo.composite "hloc.custom_vjp" %x, %zero {composite_attributes = {differentiable = 1 : i64}, decomposition = @rule} : (!S, !S) -> (!S, !S)
  %1 = stablehlo.composite "hloc.stop" %x {decomposition = @same} : (!S) -> !S
  %2 = stablehlo.add %0#0, %1 : !S
  return %2 : !S
}

func.func private @same(%x: !S) -> !S {
  return %x : !S
}
