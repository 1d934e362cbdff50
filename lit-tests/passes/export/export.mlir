// RUN: hloc opt %s --split-input-file --verify-diagnostics --normalize --export | FileCheck %s

// Ops that StableHLO 1.13 lacks are expanded, narrow types in f32.
// CHECK-LABEL: @main
// CHECK-NOT: {{fma|exp2|log2|chlo\.}}
// CHECK: stablehlo.multiply {{.*}} : tensor<4xf32>
// CHECK: stablehlo.add {{.*}} : tensor<4xf32>
// CHECK: stablehlo.power
// CHECK: stablehlo.log
// CHECK-NOT: {{fma|exp2|log2|chlo\.}}
// CHECK: stablehlo.sort
func.func @main(%x: tensor<4xbf16>) -> tensor<2xbf16> {
  %0 = stablehlo.fma %x, %x, %x : tensor<4xbf16>
  %1 = stablehlo.exp2 %0 : tensor<4xbf16>
  %2 = stablehlo.log2 %1 : tensor<4xbf16>
  %3 = chlo.erf %2 : tensor<4xbf16> -> tensor<4xbf16>
  %4:2 = chlo.top_k(%3, k = 2) : tensor<4xbf16> -> (tensor<2xbf16>, tensor<2xi32>)
  return %4#0 : tensor<2xbf16>
}

// -----

// A factorisation becomes loops, and hloc's own attributes go.
// CHECK-LABEL: @main
// CHECK-NOT: hloc.
// CHECK: stablehlo.while
// CHECK-NOT: hloc.
// CHECK: return
func.func @main(%a: tensor<3x3xf32> {hloc.note}) -> tensor<3x3xf32> attributes {hloc.note} {
  %0:2 = "hloc.lu"(%a) : (tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3xi32>)
  return %0#0 : tensor<3x3xf32>
}

// -----

// Only a product that has no precision gets the module's.
// CHECK-LABEL: @main
// CHECK: dot_general {{.*}} precision = [HIGHEST, HIGHEST]
// CHECK: dot_general {{.*}} precision = [DEFAULT, DEFAULT]
module attributes {hloc.precision = "HIGHEST"} {
  func.func @main(%a: tensor<3x3xf32>) -> tensor<3x3xf32> {
    %0 = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0] : (tensor<3x3xf32>, tensor<3x3xf32>) -> tensor<3x3xf32>
    %1 = stablehlo.dot_general %0, %a, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT]
        : (tensor<3x3xf32>, tensor<3x3xf32>) -> tensor<3x3xf32>
    return %1 : tensor<3x3xf32>
  }
}

// -----

func.func @main(%x: tensor<f32>) {
  // expected-error @+1 {{check.expect_eq is not StableHLO}}
  check.expect_eq %x, %x : tensor<f32>
  return
}

// -----

func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // expected-error @+1 {{calls back into Python}}
  %0 = stablehlo.custom_call @xla_ffi_python_cpu_callback(%x) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}
