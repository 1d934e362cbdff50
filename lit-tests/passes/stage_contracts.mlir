// RUN: split-file %s %t
// RUN: not hloc opt %t/complex.mlir --optimize --lower 2>&1 | FileCheck %s --check-prefix LEGALIZE
// RUN: not hloc opt %t/narrow.mlir --optimize --lower 2>&1 | FileCheck %s --check-prefix LEGALIZE
// RUN: not hloc opt %t/open.mlir --optimize --lower 2>&1 | FileCheck %s --check-prefix NORMALIZE
// RUN: not hloc opt %t/tuple.mlir --legalize 2>&1 | FileCheck %s --check-prefix NORMALIZE
// RUN: not hloc opt %t/plain.mlir --lower 2>&1 | FileCheck %s --check-prefix OPTIMIZE

// LEGALIZE: error: the optimize stage does not take {{.*}}; run legalize first
// NORMALIZE: error: the {{.*}} stage does not take {{.*}}; run normalize first
// OPTIMIZE: error: the lower stage does not take {{.*}}; run optimize first

//--- complex.mlir
func.func @main(%x: tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>> {
  %0 = stablehlo.add %x, %x : tensor<2xcomplex<f32>>
  return %0 : tensor<2xcomplex<f32>>
}

//--- narrow.mlir
func.func @main(%x: tensor<2xbf16>) -> tensor<2xbf16> {
  %0 = stablehlo.add %x, %x : tensor<2xbf16>
  return %0 : tensor<2xbf16>
}

//--- open.mlir
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = stablehlo.add %x, %x : tensor<?xf32>
  return %0 : tensor<?xf32>
}

//--- tuple.mlir
func.func @main(%x: tuple<tensor<2xf32>>) -> tensor<2xf32> {
  %0 = stablehlo.get_tuple_element %x[0] : (tuple<tensor<2xf32>>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

//--- plain.mlir
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.add %x, %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}
