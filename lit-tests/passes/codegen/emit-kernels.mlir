// RUN: hloc opt %s --fuse-loops --emit-kernels | FileCheck %s

// Equal kernels share a function, and only the one that reads where it writes may reuse its operand's buffer.
// CHECK: "hloc.launch"(%arg0) {callee = @[[NEGATE:[^,]*]], hloc.reusable = array<i64: 0, 0>, hloc.workspace
// CHECK: "hloc.launch"(%arg1) {callee = @[[NEGATE]],
// CHECK: "hloc.launch"(%arg2) {callee = @loop_reverse_100.1, hloc.workspace
// CHECK: llvm.func internal @[[NEGATE]]
// CHECK: llvm.fneg {{.*}} : vector<16xf32>
// CHECK: llvm.fneg {{.*}} : vector<4xf32>
// CHECK-NOT: llvm.fneg
func.func @main(%x: tensor<100xf32>, %y: tensor<100xf32>, %z: tensor<100xf32>) -> (tensor<100xf32>, tensor<100xf32>, tensor<100xf32>) {
  %a = stablehlo.negate %x : tensor<100xf32>
  %b = stablehlo.negate %y : tensor<100xf32>
  %c = stablehlo.reverse %z, dims = [0] : tensor<100xf32>
  return %a, %b, %c : tensor<100xf32>, tensor<100xf32>, tensor<100xf32>
}
