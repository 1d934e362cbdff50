// Passes run in the order of their flags, and a pipeline may name stages, hloc's passes and MLIR's.
// RUN: hloc opt %s --cse --expand-chlo --mlir-print-ir-after-all 2>&1 | FileCheck %s --check-prefix=ORDER
// RUN: hloc opt %s --pass-pipeline 'builtin.module(normalize,func.func(cse),expand-chlo)' | FileCheck %s
// RUN: hloc opt -cse -expand-chlo -o %t.mlir < %s
// RUN: FileCheck %s < %t.mlir
// RUN: not hloc opt %s --pass-pipeline 'cse,polish' 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// ORDER: IR Dump After cse
// ORDER: chlo.square
// ORDER: IR Dump After expand-chlo
// UNKNOWN: no stage or pass is called `polish`

// CHECK: %0 = stablehlo.multiply %arg0, %arg0
// CHECK-NEXT: return %0, %0
func.func @main(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %0 = chlo.square %x : tensor<f32> -> tensor<f32>
  %1 = chlo.square %x : tensor<f32> -> tensor<f32>
  return %0, %1 : tensor<f32>, tensor<f32>
}
