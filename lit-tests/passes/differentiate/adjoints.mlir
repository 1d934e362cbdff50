// RUN: hloc opt %s --differentiate --split-input-file | FileCheck %s

// The maximum that softmax subtracts gets no cotangent.
// CHECK-LABEL: @softmax_vjp
// CHECK-NOT:   compare
// CHECK:       return
!T = tensor<4xf32>
func.func @softmax_vjp(%x: !T, %seed: !T) -> !T {
  %0:2 = gradient.vjp "auto" @softmax(%x) cotangents(%seed) : (!T, !T) -> (!T, !T)
  return %0#1 : !T
}
func.func private @softmax(%x: !T) -> !T {
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.reduce(%x init: %lowest) applies stablehlo.maximum across dimensions = [0] : (!T, tensor<f32>) -> tensor<f32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [] : (tensor<f32>) -> !T
  %2 = stablehlo.subtract %x, %1 : !T
  %3 = stablehlo.exponential %2 : !T
  %4 = stablehlo.reduce(%3 init: %zero) applies stablehlo.add across dimensions = [0] : (!T, tensor<f32>) -> tensor<f32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [] : (tensor<f32>) -> !T
  %6 = stablehlo.divide %3, %5 : !T
  return %6 : !T
}

// -----

// A recurrent network tapes its states and not its weights. The gradient of its inputs is updated a row at a time,
// and that of its weights is one product after the loop.
// CHECK-LABEL: @rnn_vjp
// CHECK:       {hloc.unread} dense<0.000000e+00> : tensor<50x1x64xf32>
// CHECK-NOT:   tensor<50x64x64xf32>
// CHECK:       stablehlo.while
// CHECK:       stablehlo.while
// CHECK-NOT:   stablehlo.add {{.*}} tensor<{{50|64}}x64xf32>
// CHECK:       stablehlo.dynamic_update_slice {{.*}} -> tensor<50x64xf32>
// CHECK:       stablehlo.return
// CHECK:       stablehlo.dot_general {{.*}} contracting_dims = [0, 1] x [0, 1] {{.*}} -> tensor<64x64xf32>
!W = tensor<64x64xf32>
!X = tensor<50x64xf32>
!H = tensor<1x64xf32>
!I = tensor<i32>
func.func @rnn_vjp(%w: !W, %xs: !X, %seed: !H) -> (!W, !X) {
  %0:3 = gradient.vjp "auto" @rnn(%w, %xs) cotangents(%seed) {diffArgIndices = dense<[0, 1]> : tensor<2xi64>} : (!W, !X, !H) -> (!H, !W, !X)
  return %0#1, %0#2 : !W, !X
}
func.func private @rnn(%w: !W, %xs: !X) -> !H {
  %zero = stablehlo.constant dense<0> : !I
  %one = stablehlo.constant dense<1> : !I
  %trips = stablehlo.constant dense<50> : !I
  %start = stablehlo.constant dense<0.0> : !H
  %loop:3 = stablehlo.while(%weights = %w, %i = %zero, %h = %start) : !W, !I, !H cond {
    %more = stablehlo.compare LT, %i, %trips : (!I, !I) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %x = stablehlo.dynamic_slice %xs, %i, %zero, sizes = [1, 64] : (!X, !I, !I) -> !H
    %0 = stablehlo.dot_general %h, %weights, contracting_dims = [1] x [0] : (!H, !W) -> !H
    %1 = stablehlo.add %0, %x : !H
    %2 = stablehlo.tanh %1 : !H
    %next = stablehlo.add %i, %one : !I
    stablehlo.return %weights, %next, %2 : !W, !I, !H
  }
  return %loop#2 : !H
}
