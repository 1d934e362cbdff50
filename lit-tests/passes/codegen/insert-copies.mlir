// RUN: hloc opt %s --split-input-file --fuse-loops --emit-kernels --insert-copies | FileCheck %s

// An input is never written, but the first update's result is free to be.
// CHECK-LABEL: func.func @main
// CHECK: "hloc.copy"(%arg0)
// CHECK-NOT: hloc.copy
func.func @main(%x: tensor<99xf32>, %new: tensor<9xf32>, %i: tensor<i32>, %j: tensor<i32>) -> tensor<99xf32> {
  %a = stablehlo.dynamic_update_slice %x, %new, %i : (tensor<99xf32>, tensor<9xf32>, tensor<i32>) -> tensor<99xf32>
  %b = stablehlo.dynamic_update_slice %a, %new, %j : (tensor<99xf32>, tensor<9xf32>, tensor<i32>) -> tensor<99xf32>
  return %b : tensor<99xf32>
}

// -----

// CHECK-LABEL: func.func @main
// CHECK-NOT: hloc.copy
// CHECK: "hloc.branch"(%arg3, %0)
// CHECK-NOT: hloc.copy
// CHECK: return
func.func @main(%x: tensor<99xf32>, %new: tensor<9xf32>, %i: tensor<i32>, %wanted: tensor<i1>) -> tensor<99xf32> {
  %y = stablehlo.negate %x : tensor<99xf32>
  %r = "stablehlo.if"(%wanted) ({
    %a = stablehlo.dynamic_update_slice %y, %new, %i : (tensor<99xf32>, tensor<9xf32>, tensor<i32>) -> tensor<99xf32>
    stablehlo.return %a : tensor<99xf32>
  }, {
    stablehlo.return %y : tensor<99xf32>
  }) : (tensor<i1>) -> tensor<99xf32>
  return %r : tensor<99xf32>
}

// -----

// Five trips: one in front, and two turns of a doubled body.
// CHECK-LABEL: func.func @main
// CHECK: callee = @loop_reverse
// CHECK: stablehlo.while
// CHECK-COUNT-2: callee = @loop_reverse
func.func @main(%x: tensor<999xf32>) -> tensor<999xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %five = stablehlo.constant dense<5> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %y = %x) : tensor<i32>, tensor<999xf32>
  cond {
    %go = stablehlo.compare LT, %i, %five : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %s = stablehlo.reverse %y, dims = [0] : tensor<999xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %s : tensor<i32>, tensor<999xf32>
  }
  return %r#1 : tensor<999xf32>
}
