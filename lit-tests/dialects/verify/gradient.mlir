// RUN: hloc opt %s --split-input-file --verify-diagnostics

!T = tensor<2xf64>
func.func private @f(%x: !T, %n: tensor<i32>) -> !T {
  return %x : !T
}
func.func @main(%x: !T, %n: tensor<i32>) {
  // expected-error @+1 {{the method must be "auto" or "fd"}}
  %0 = gradient.grad "adjoint" @f(%x, %n) : (!T, tensor<i32>) -> tensor<2x2xf64>
  return
}

// -----

!T = tensor<2xf64>
func.func private @f(%x: !T, %n: tensor<i32>) -> !T {
  return %x : !T
}
func.func @main(%x: !T, %n: tensor<i32>) {
  // expected-error @+1 {{@g is not a function with a body}}
  %0 = gradient.grad "auto" @g(%x, %n) : (!T, tensor<i32>) -> tensor<2x2xf64>
  return
}

// -----

!T = tensor<2xf64>
func.func private @f(%x: !T, %n: tensor<i32>) -> !T {
  return %x : !T
}
func.func @main(%x: !T, %n: tensor<i32>) {
  // expected-error @+1 {{argument 1 of @f is tensor<i32>}}
  %0 = gradient.grad "auto" @f(%x, %n) {diffArgIndices = dense<1> : tensor<1xi64>} : (!T, tensor<i32>) -> !T
  return
}

// -----

!T = tensor<2xf64>
func.func private @f(%x: !T, %n: tensor<i32>) -> !T {
  return %x : !T
}
func.func @main(%x: !T, %n: tensor<i32>) {
  // expected-error @+1 {{argument 0 of @f is named twice}}
  %0 = gradient.grad "auto" @f(%x, %n) {diffArgIndices = dense<0> : tensor<2xi64>} : (!T, tensor<i32>) -> !T
  return
}

// -----

!T = tensor<2xf64>
func.func private @f(%x: !T, %n: tensor<i32>) -> !T {
  return %x : !T
}
func.func @main(%x: !T, %n: tensor<i32>) {
  // expected-error @+1 {{the arguments of @f must be}}
  %0 = gradient.grad "auto" @f(%x) : (!T) -> tensor<2x2xf64>
  return
}

// -----

!T = tensor<2xf64>
func.func private @f(%x: !T, %n: tensor<i32>) -> !T {
  return %x : !T
}
func.func @main(%x: !T, %n: tensor<i32>) {
  // expected-error @+1 {{the results of gradient.grad must be (tensor<2x2xf64>)}}
  %0 = gradient.grad "auto" @f(%x, %n) : (!T, tensor<i32>) -> !T
  return
}

// -----

!T = tensor<2xf64>
func.func private @f(%x: !T, %n: tensor<i32>) -> !T {
  return %x : !T
}
func.func @main(%x: !T, %n: tensor<i32>) {
  // expected-error @+1 {{the tangents must be (tensor<2xf64>)}}
  %0:2 = gradient.jvp "auto" @f(%x, %n) tangents(%n) : (!T, tensor<i32>, tensor<i32>) -> (!T, !T)
  return
}

// -----

!T = tensor<2xf64>
func.func private @f(%x: !T, %n: tensor<i32>) -> !T {
  return %x : !T
}
func.func @main(%x: !T, %n: tensor<i32>) {
  // expected-error @+1 {{'resultSegmentSizes' must begin with 1}}
  %0:2 = gradient.vjp "auto" @f(%x, %n) cotangents(%x) {resultSegmentSizes = array<i32: 2, 0>} : (!T, tensor<i32>, !T) -> (!T, !T)
  return
}

// -----

!T = tensor<2xf64>
func.func private @f(%x: !T, %n: tensor<i32>) -> !T {
  return %x : !T
}
func.func @main(%x: !T, %n: tensor<i32>) {
  // expected-error @+1 {{'finiteDiffParam' must be a finite float}}
  %0 = gradient.grad "fd" @f(%x, %n) {finiteDiffParam = 0.0 : f64} : (!T, tensor<i32>) -> tensor<2x2xf64>
  return
}

// -----

// expected-error @+1 {{the arguments of @f, as the 'gradient.vjp' rule of @f, must be (tensor<f32>, tensor<f32>)}}
func.func @f(%x: tensor<f32>) -> tensor<f32> attributes {gradient.vjp = @f} {
  return %x : tensor<f32>
}
