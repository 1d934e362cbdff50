// An unknown op matters only where the entry function can reach it.
// RUN: hloc opt %s | FileCheck %s
// RUN: hloc run %s | FileCheck %s --check-prefix=RESULT
// RUN: not hloc run %s --entry derailed 2>&1 | FileCheck %s --check-prefix=REFUSED

// RESULT: 42
func.func @main() -> tensor<i32> {
  %0 = stablehlo.constant dense<42> : tensor<i32>
  return %0 : tensor<i32>
}

// CHECK-LABEL: @guessed
// CHECK-NEXT: "quantum.init"() : () -> ()
// CHECK-NEXT: "vendor.scale"(%arg0) : (tensor<f32>) -> tensor<f32>
func.func @guessed(%x: tensor<f32>) {
  quantum.init
  %0 = vendor.scale %x by 2 : tensor<f32>
  return
}

// REFUSED: :[[@LINE+3]]:8: error: unknown op 'quantum.alloc'
// REFUSED: note: hloc compiles classical Catalyst programs only
func.func private @derailed() -> tensor<f32> {
  %0 = quantum.alloc( 2) : !quantum.reg
  %1 = quantum.expval %0 : f64
  %2 = stablehlo.negate %1 : tensor<f32>
  return %2 : tensor<f32>
}
