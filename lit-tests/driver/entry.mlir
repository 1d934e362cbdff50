// RUN: split-file %s %t
// RUN: hloc run %t/only.mlir | FileCheck %s --check-prefix=ONLY
// RUN: hloc run %t/several.mlir --entry twice | FileCheck %s --check-prefix=TWICE
// RUN: not hloc run %t/several.mlir --entry thrice 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: not hloc run %t/ambiguous.mlir 2>&1 | FileCheck %s --check-prefix=AMBIGUOUS

// ONLY: result 0: tensor<2xi32> = [1, 2]
// TWICE: result 0: tensor<f32> = 3.0
// MISSING: error: there is no function @thrice; there is @main, @twice
// AMBIGUOUS: ambiguous.mlir:1:1: error: there is no @main; choose one of @a, @b with --entry

//--- only.mlir
func.func @setup() {
  "other.start"() : () -> ()
  return
}
func.func @answer() -> tensor<2xi32> {
  %0 = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  return %0 : tensor<2xi32>
}

//--- several.mlir
func.func @main() -> tensor<f32> {
  %0 = stablehlo.constant dense<1.5> : tensor<f32>
  return %0 : tensor<f32>
}
func.func private @twice() -> tensor<f32> {
  %0 = call @main() : () -> tensor<f32>
  %1 = stablehlo.add %0, %0 : tensor<f32>
  return %1 : tensor<f32>
}

//--- ambiguous.mlir
func.func @a(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }
func.func @b(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }
