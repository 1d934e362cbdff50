// RUN: hloc opt %s --meet-precision --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: stablehlo.tanh %{{.*}} : tensor<f64>
// CHECK: stablehlo.tanh %{{.*}} : tensor<f64>
// CHECK: stablehlo.tanh %{{.*}} : tensor<f32>
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.tanh %x {result_accuracy = #stablehlo.result_accuracy<mode = #stablehlo.result_accuracy_mode<HIGHEST>>} : tensor<f32>
  %1 = stablehlo.tanh %0 {result_accuracy = #stablehlo.result_accuracy<ulps = 1, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>} : tensor<f32>
  %2 = stablehlo.tanh %1 {result_accuracy = #stablehlo.result_accuracy<rtol = 1.0e-5, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>} : tensor<f32>
  return %2 : tensor<f32>
}

// -----

func.func @main(%x: tensor<f64>) -> tensor<f64> {
  // expected-error @+1 {{cannot be met: hloc keeps stablehlo.tanh within 3 ulps}}
  %0 = stablehlo.tanh %x {result_accuracy = #stablehlo.result_accuracy<ulps = 1, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>} : tensor<f64>
  return %0 : tensor<f64>
}
