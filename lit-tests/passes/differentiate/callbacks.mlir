// RUN: hloc opt %s --normalize --differentiate --legalize 2>&1 | FileCheck %s

// Only the derivative is used, and it fails wherever the value would.
// CHECK: warning: a branch calls back into Python at {{.*}}callbacks.mlir:[[#@LINE+13]]
// CHECK-LABEL: func.func @main
// CHECK: stablehlo.if
// CHECK: "hloc.fail"() {status = 2
// CHECK-NOT: custom_call
func.func @main(%x: tensor<f64>) -> tensor<f64> {
  %slope = gradient.grad "auto" @checked(%x) : (tensor<f64>) -> tensor<f64>
  return %slope : tensor<f64>
}
func.func private @checked(%x: tensor<f64>) -> tensor<f64> {
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %is_bad = stablehlo.compare LT, %x, %zero : (tensor<f64>, tensor<f64>) -> tensor<i1>
  %y = "stablehlo.if"(%is_bad) ({
    %raised = stablehlo.custom_call @xla_ffi_python_cpu_callback(%x) : (tensor<f64>) -> tensor<f64>
    stablehlo.return %raised : tensor<f64>
  }, {
    stablehlo.return %x : tensor<f64>
  }) : (tensor<i1>) -> tensor<f64>
  return %y : tensor<f64>
}
