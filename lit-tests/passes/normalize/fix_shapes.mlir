// RUN: hloc opt %s --split-input-file --fix-shapes | FileCheck %s --implicit-check-not '?'

// A function is copied for each shape that it is called with, and a size that a loop carries stays known.
// CHECK-LABEL: @main(%arg0: tensor<3xf32>, %arg1: tensor<5xf32>) -> (tensor<6xf32>, tensor<10xf32>)
// CHECK: call @[[SHORT:grow_[0-9]+]](%arg0) : (tensor<3xf32>) -> tensor<6xf32>
// CHECK: call @[[LONG:grow_[0-9]+]](%arg1) : (tensor<5xf32>) -> tensor<10xf32>
// CHECK: func.func private @[[SHORT]]
// CHECK: stablehlo.while
// CHECK: stablehlo.constant dense<[0.0{{.*}} : tensor<6xf32>
// CHECK: func.func private @[[LONG]]
// CHECK: stablehlo.constant dense<[0.0{{.*}} : tensor<10xf32>
func.func @main(%x: tensor<3xf32>, %y: tensor<5xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %open_x = stablehlo.convert %x : (tensor<3xf32>) -> tensor<?xf32>
  %open_y = stablehlo.convert %y : (tensor<5xf32>) -> tensor<?xf32>
  %0 = call @grow(%open_x) : (tensor<?xf32>) -> tensor<?xf32>
  %1 = call @grow(%open_y) : (tensor<?xf32>) -> tensor<?xf32>
  return %0, %1 : tensor<?xf32>, tensor<?xf32>
}

func.func private @grow(%x: tensor<?xf32>) -> tensor<?xf32> {
  %size = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %twice = stablehlo.add %size, %size : tensor<i32>
  %both = stablehlo.concatenate %x, %x, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %true = stablehlo.constant dense<true> : tensor<i1>
  %last:3 = stablehlo.while(%more = %true, %n = %twice, %sum = %both) : tensor<i1>, tensor<i32>, tensor<?xf32>
  cond {
    stablehlo.return %more : tensor<i1>
  } do {
    %shape = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
    %ramp = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
    %next = stablehlo.add %sum, %ramp : tensor<?xf32>
    %stop = stablehlo.not %more : tensor<i1>
    stablehlo.return %stop, %n, %next : tensor<i1>, tensor<i32>, tensor<?xf32>
  }
  return %last#2 : tensor<?xf32>
}

// -----

// CHECK-LABEL: @main(%arg0: tensor<2x1xf32>, %arg1: tensor<3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: stablehlo.broadcast_in_dim %arg1, dims = [1] : (tensor<3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: return
func.func @main(%x: tensor<2x1xf32>, %y: tensor<3xf32>) -> tensor<?x?xf32> {
  %of_x = shape.shape_of %x : tensor<2x1xf32> -> tensor<2xindex>
  %of_y = shape.shape_of %y : tensor<3xf32> -> tensor<1xindex>
  %fits = shape.cstr_broadcastable %of_x, %of_y : tensor<2xindex>, tensor<1xindex>
  %result = shape.assuming %fits -> (tensor<?x?xf32>) {
    %shape = shape.broadcast %of_x, %of_y : tensor<2xindex>, tensor<1xindex> -> tensor<2xindex>
    %0 = stablehlo.dynamic_broadcast_in_dim %y, %shape, dims = [1] : (tensor<3xf32>, tensor<2xindex>) -> tensor<?x?xf32>
    shape.assuming_yield %0 : tensor<?x?xf32>
  }
  return %result : tensor<?x?xf32>
}

// -----

// An export for several platforms, once the platform's number is bound.
// CHECK-LABEL: @main(%arg0: tensor<3xf32>) -> tensor<3xf32>
// CHECK-NOT: custom_call
// CHECK: stablehlo.sine
// CHECK-NOT: custom_call
func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %cpu = stablehlo.constant dense<0> : tensor<i32>
  %0 = call @wrapped(%cpu, %x) : (tensor<i32>, tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

func.func private @wrapped(%platform: tensor<i32> {jax.global_constant = "_platform_index"}, %x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "stablehlo.case"(%platform) ({
    %on_cpu = stablehlo.sine %x : tensor<3xf32>
    stablehlo.return %on_cpu : tensor<3xf32>
  }, {
    %on_gpu = stablehlo.custom_call @cu_sine(%x) : (tensor<3xf32>) -> tensor<3xf32>
    stablehlo.return %on_gpu : tensor<3xf32>
  }) : (tensor<i32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
