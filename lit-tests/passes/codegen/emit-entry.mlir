// RUN: hloc opt %s --fuse-loops --emit-kernels --insert-copies --plan-scratch --emit-entry | FileCheck %s
// RUN: hloc opt %s --optimize --lower | FileCheck %s --check-prefix FLAT
// RUN: not hloc opt %s --emit-entry 2>&1 | FileCheck %s --check-prefix EARLY

// CHECK-NOT: func.func
// CHECK: llvm.func @hloc_entry(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr) -> i32
// CHECK: scf.while
// CHECK: llvm.call @loop_compare
// CHECK: llvm.call @loop_add
// FLAT-NOT: scf.
// FLAT: llvm.cond_br
func.func @main(%x: tensor<f32>, %limit: tensor<f32>) -> tensor<f32> {
  // EARLY: :[[@LINE+1]]:{{.*}} error: the results of stablehlo.while have no place yet
  %r = stablehlo.while(%y = %x) : tensor<f32>
  cond {
    %go = stablehlo.compare LT, %y, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %twice = stablehlo.add %y, %y : tensor<f32>
    stablehlo.return %twice : tensor<f32>
  }
  return %r : tensor<f32>
}
