// RUN: hloc opt %s --split-input-file --verify-diagnostics --expand-custom-calls | FileCheck %s

// CHECK-LABEL: @one_device
// CHECK-NEXT: chlo.digamma %arg0
// CHECK-NEXT: stablehlo.constant dense<0> : tensor<ui32>
func.func @one_device(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<ui32>) {
  %0 = stablehlo.custom_call @Sharding(%x) {mhlo.sharding = "{replicated}"} : (tensor<4xf32>) -> tensor<4xf32>
  %1 = stablehlo.custom_call @cpu_digamma_ffi(%0) : (tensor<4xf32>) -> tensor<4xf32>
  %2 = stablehlo.partition_id : tensor<ui32>
  return %1, %2 : tensor<4xf32>, tensor<ui32>
}

// -----

// CHECK-LABEL: @for_a_vendor
// CHECK-NEXT: stablehlo.custom_call @Sharding
// CHECK-NEXT: stablehlo.partition_id
module attributes {hloc.keep_sharding} {
  func.func @for_a_vendor(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<ui32>) {
    %0 = stablehlo.custom_call @Sharding(%x) {mhlo.sharding = "{devices=[2]<=[2]}"} : (tensor<4xf32>) -> tensor<4xf32>
    %1 = stablehlo.partition_id : tensor<ui32>
    return %0, %1 : tensor<4xf32>, tensor<ui32>
  }
}

// -----

func.func @split(%x: tensor<4xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{@SPMDFullToShardShape splits its data over several devices}}
  %0 = stablehlo.custom_call @SPMDFullToShardShape(%x) : (tensor<4xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

func.func @misused(%x: tensor<4xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{do not fit @cpu_lgamma_ffi}}
  %0 = stablehlo.custom_call @cpu_lgamma_ffi(%x) : (tensor<4xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
