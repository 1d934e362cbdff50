// RUN: hloc opt %s --split-input-file --verify-diagnostics --inline-calls | FileCheck %s

// CHECK-LABEL: @main
// CHECK-NEXT: %[[ONCE:.*]] = stablehlo.sine %arg0
// CHECK-NEXT: %[[TWICE:.*]] = stablehlo.sine %[[ONCE]]
// CHECK-NEXT: return %[[TWICE]]
// CHECK-NOT: func.func
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = call @twice(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

func.func private @twice(%x: tensor<f32>) -> tensor<f32> {
  %0 = call @once(%x) : (tensor<f32>) -> tensor<f32>
  %1 = stablehlo.composite "my.sine" %0 {decomposition = @once} : (tensor<f32>) -> tensor<f32>
  return %1 : tensor<f32>
}

func.func private @once(%x: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.sine %x : tensor<f32>
  return %0 : tensor<f32>
}

// -----

func.func @main() {
  call @again() : () -> ()
  return
}

func.func private @again() {
  // expected-error @+1 {{@main is recursive}}
  call @main() : () -> ()
  return
}

// -----

func.func @main() {
  // expected-error @+1 {{@elsewhere is called but has no body}}
  call @elsewhere() : () -> ()
  return
}

func.func private @elsewhere()
