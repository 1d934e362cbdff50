// RUN: hloc opt %s --split-input-file --verify-diagnostics --normalize --legalize

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{stablehlo.collective_permute is a collective}}
  %0 = "stablehlo.collective_permute"(%x) {source_target_pairs = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @main(%x: tensor<4xf32>, %token: !stablehlo.token) -> !stablehlo.token {
  // expected-error @+1 {{stablehlo.outfeed talks to the host}}
  %0 = "stablehlo.outfeed"(%x, %token) {outfeed_config = ""} : (tensor<4xf32>, !stablehlo.token) -> !stablehlo.token
  return %0 : !stablehlo.token
}

// -----

// expected-error @+1 {{the quantized type !quant.uniform<i5:f32}}
func.func @main(%x: tensor<4x!quant.uniform<i5:f32, 0.5>>) {
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // expected-error @+1 {{@xla_ffi_python_cpu_callback calls back into Python, which a compiled object cannot do; remove jax.debug.print}}
  stablehlo.custom_call @xla_ffi_python_cpu_callback(%x) {has_side_effect = true} : (tensor<4xf32>) -> ()
  return
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{unknown custom call @bessel; if it is a C function that you will link, pass --allow-extern bessel}}
  %0 = stablehlo.custom_call @bessel(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @+1 {{@cusolver_getrf_ffi is for a GPU or TPU}}
  %0 = stablehlo.custom_call @cusolver_getrf_ffi(%x) : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// -----

module attributes {hloc.externs = ["scale"]} {
  func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
    // expected-error @+1 {{an extern cannot be given the attributes in the backend_config of @scale}}
    %0 = stablehlo.custom_call @scale(%x) {mhlo.backend_config = {by = 2.0 : f32}} : (tensor<4xf32>) -> tensor<4xf32>
    return %0 : tensor<4xf32>
  }
}

// -----

func.func @main(%x: tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>> {
  // expected-error @+1 {{stablehlo.remainder is not defined for complex numbers}}
  %0 = stablehlo.remainder %x, %x : tensor<4xcomplex<f32>>
  return %0 : tensor<4xcomplex<f32>>
}
