// f(x, s) = (s * sum(x^3), x * s), at x = [1, 2] and s = 3, with ones as every seed.
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %python -c "import numpy as n; p = n.array([1., 2.]), 3.; n.savez('p', *p); n.savez('x', *p, n.ones(2)); n.savez('y', *p, 1., n.ones(2))"
// RUN: hloc run %s --grad all --input p.npz | FileCheck %s --check-prefix=GRAD
// RUN: hloc run %s --vjp 1,0 --input y.npz | FileCheck %s --check-prefix=VJP
// RUN: hloc run %s --jvp 0 --input x.npz | FileCheck %s --check-prefix=JVP
// RUN: hloc run %s --jacobian 0-1 --input p.npz | FileCheck %s --check-prefix=JACOBIAN
// RUN: hloc run %s --hessian 0,1 --input p.npz | FileCheck %s --check-prefix=HESSIAN
// RUN: hloc run %s --hvp 0 --input x.npz | FileCheck %s --check-prefix=HVP
// RUN: hloc compile %s --hessian 0 -o - --emit stablehlo | FileCheck %s --check-prefix=PLAIN --implicit-check-not=gradient.
// RUN: hloc check-grad %s | FileCheck %s --check-prefix=AGREES
// RUN: hloc check-grad %s --hvp all --input p.npz | FileCheck %s --check-prefix=AGREES
// RUN: hloc check-grad %s --jacobian all | FileCheck %s --check-prefix=AGREES

// GRAD:      result 0: tensor<f64> = 27.0
// GRAD-NEXT: result 1: tensor<2xf64> = [3.0, 6.0]
// GRAD-NEXT: result 2: tensor<2xf64> = [9.0, 36.0]
// GRAD-NEXT: result 3: tensor<f64> = 9.0

// VJP:      result 2: tensor<f64> = 12.0
// VJP-NEXT: result 3: tensor<2xf64> = [12.0, 39.0]

// JVP:      result 2: tensor<f64> = 45.0
// JVP-NEXT: result 3: tensor<2xf64> = [3.0, 3.0]

// JACOBIAN:      result 2: tensor<2xf64> = [9.0, 36.0]
// JACOBIAN-NEXT: result 3: tensor<f64> = 9.0
// JACOBIAN-NEXT: result 4: tensor<2x2xf64> = {{\[}}[3.0, 0.0], [0.0, 3.0]]
// JACOBIAN-NEXT: result 5: tensor<2xf64> = [1.0, 2.0]

// HESSIAN:      result 2: tensor<2x2xf64> = {{\[}}[18.0, 0.0], [0.0, 36.0]]
// HESSIAN-NEXT: result 3: tensor<2xf64> = [3.0, 12.0]
// HESSIAN-NEXT: result 4: tensor<2xf64> = [3.0, 12.0]
// HESSIAN-NEXT: result 5: tensor<f64> = 0.0

// HVP:      result 2: tensor<2xf64> = [9.0, 36.0]
// HVP-NEXT: result 3: tensor<2xf64> = [18.0, 36.0]

// PLAIN: @main

// AGREES: compared {{[1-9]}}
// AGREES: worst:

func.func @main(%x: tensor<2xf64>, %s: tensor<f64>) -> (tensor<f64>, tensor<2xf64>) {
  %spread = stablehlo.broadcast_in_dim %s, dims = [] : (tensor<f64>) -> tensor<2xf64>
  %scaled = stablehlo.multiply %x, %spread : tensor<2xf64>
  %square = stablehlo.multiply %x, %x : tensor<2xf64>
  %sum = stablehlo.dot_general %scaled, %square, contracting_dims = [0] x [0] : (tensor<2xf64>, tensor<2xf64>) -> tensor<f64>
  return %sum, %scaled : tensor<f64>, tensor<2xf64>
}
