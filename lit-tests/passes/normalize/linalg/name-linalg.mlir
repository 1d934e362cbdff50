// RUN: hloc opt --name-linalg --split-input-file --verify-diagnostics %s | FileCheck %s

// CHECK-LABEL: @pivots_count_from_one
// CHECK: %[[LU:.*]]:2 = "hloc.lu"(%arg0)
// CHECK: %[[PIVOTS:.*]] = stablehlo.add %[[LU]]#1
// CHECK: return %[[LU]]#0, %[[PIVOTS]]
func.func @pivots_count_from_one(%a: tensor<2x4x3xf32>) -> (tensor<2x4x3xf32>, tensor<2x3xi32>) {
  %r:3 = stablehlo.custom_call @lapack_sgetrf_ffi(%a) : (tensor<2x4x3xf32>) -> (tensor<2x4x3xf32>, tensor<2x3xi32>, tensor<2xi32>)
  return %r#0, %r#1 : tensor<2x4x3xf32>, tensor<2x3xi32>
}

// CHECK-LABEL: @old_options_are_operands
// CHECK: %[[SCALED:.*]] = stablehlo.multiply %{{.*}}, %arg2
// CHECK: "stablehlo.triangular_solve"(%arg1, %[[SCALED]])
// CHECK-SAME: left_side = true, lower = false, transpose_a = #stablehlo<transpose ADJOINT>, unit_diagonal = false
func.func @old_options_are_operands(%alpha: tensor<f64>, %a: tensor<2x2xf64>, %b: tensor<2x1xf64>) -> tensor<2x1xf64> {
  %0 = stablehlo.constant dense<0> : tensor<i32>
  %1 = stablehlo.constant dense<1> : tensor<i32>
  %2 = stablehlo.constant dense<2> : tensor<i32>
  %x = stablehlo.custom_call @blas_dtrsm(%1, %0, %2, %0, %2, %1, %1, %alpha, %a, %b)
    : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<f64>, tensor<2x2xf64>, tensor<2x1xf64>) -> tensor<2x1xf64>
  return %x : tensor<2x1xf64>
}

// CHECK-LABEL: @old_work_arrays
// CHECK: "hloc.svd"(%arg0) : (tensor<3x2xf32>) -> (tensor<2xf32>, tensor<3x3xf32>, tensor<2x2xf32>)
func.func @old_work_arrays(%a: tensor<3x2xf32>, %size: tensor<i32>) -> tensor<3x3xf32> {
  %1 = stablehlo.constant dense<1> : tensor<i32>
  %r:7 = stablehlo.custom_call @lapack_sgesdd(%1, %1, %1, %size, %size, %size, %a)
    : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<3x2xf32>)
    -> (tensor<3x2xf32>, tensor<2xf32>, tensor<3x3xf32>, tensor<2x2xf32>, tensor<i32>, tensor<16xi32>, tensor<268xf32>)
  return %r#2 : tensor<3x3xf32>
}

// CHECK-LABEL: @upper_triangle
// CHECK: %[[LOWER:.*]] = stablehlo.transpose %arg0
// CHECK: "hloc.eigh"(%[[LOWER]])
func.func @upper_triangle(%a: tensor<3x3xf32>) -> tensor<3xf32> {
  %r:2 = stablehlo.custom_call @Eigh(%a) {backend_config = "0,1,100,1e-6"} : (tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3xf32>)
  return %r#1 : tensor<3xf32>
}

// -----

func.func @main(%a: tensor<3x3xf32>) {
  // expected-error @below {{the LAPACK routine `lapack_sggev_ffi` is not supported}}
  %r = stablehlo.custom_call @lapack_sggev_ffi(%a) : (tensor<3x3xf32>) -> tensor<3x3xf32>
  return
}

// -----

func.func @main(%a: tensor<3x2xf32>) {
  // expected-error @below {{`lapack_spotrf_ffi` needs a square matrix}}
  %r = stablehlo.custom_call @lapack_spotrf_ffi(%a) : (tensor<3x2xf32>) -> tensor<3x2xf32>
  return
}

// -----

func.func @main(%a: tensor<3x3xf32>) {
  // expected-error @below {{needs a constant option `uplo`, one of the letters UL}}
  %r = stablehlo.custom_call @lapack_spotrf_ffi(%a) : (tensor<3x3xf32>) -> tensor<3x3xf32>
  return
}

// -----

func.func @main(%a: tensor<3xf32>) {
  // expected-error @below {{`Qr` needs a matrix of floating-point or complex numbers}}
  %r = stablehlo.custom_call @Qr(%a) : (tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @main(%a: tensor<3x2xf32>) {
  // expected-error @below {{`Qr` needs result 1 to have type tensor<2xf32>}}
  %r:2 = stablehlo.custom_call @Qr(%a) : (tensor<3x2xf32>) -> (tensor<3x2xf32>, tensor<3xf32>)
  return
}

// -----

func.func @main(%a: tensor<3x3xf32>) {
  // expected-error @below {{needs its matrices in column-major layout}}
  %r = stablehlo.custom_call @lapack_sgetrf_ffi(%a) {operand_layouts = [dense<[1, 0]> : tensor<2xindex>], result_layouts = [dense<[1, 0]> : tensor<2xindex>]} : (tensor<3x3xf32>) -> tensor<3x3xf32>
  return
}
