// An op's location is its place in this file, and then the frontend's.
// RUN: split-file --leading-lines %s %t
// RUN: hloc opt %t/good.mlir --mlir-print-debuginfo | FileCheck %s
// RUN: not hloc opt %t/bad.mlir 2>&1 | FileCheck %s --check-prefix=ERROR

//--- good.mlir
// CHECK-DAG: loc("weights")
// CHECK-DAG: good.mlir":[[@LINE+5]]:8)
// CHECK-DAG: loc("model.py":12:4)
// CHECK-DAG: loc(callsite(
#loc1 = loc("weights")
func.func @main(%x: tensor<f32> loc(#loc1)) -> tensor<f32> {
  %0 = stablehlo.negate %x : tensor<f32> loc(#loc4)
  return %0 : tensor<f32> loc(#never_defined)
} loc(fused<"metadata">[unknown, "train.py":1])
#loc2 = loc("model.py":12:4 to :20)
#loc3 = loc("train.py":3:0 to 4:9)
#loc4 = loc("jit(f)/neg"(callsite(#loc2 at #loc3)))

//--- bad.mlir
// ERROR: bad.mlir:[[@LINE+5]]:8: error: stablehlo.sine takes floats or complex numbers, not i32
// ERROR-NEXT: %0 = stablehlo.sine %x : tensor<i32> loc(#loc1)
// ERROR-NEXT: {{^       \^}}
// ERROR-NEXT: model.py:12:4: note: exported from here
func.func @main(%x: tensor<i32>) -> tensor<i32> {
  %0 = stablehlo.sine %x : tensor<i32> loc(#loc1)
  return %0 : tensor<i32>
}
#loc1 = loc("jit(f)/sin"("model.py":12:4))
