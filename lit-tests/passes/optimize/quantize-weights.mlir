// RUN: python3 -c "print(open(r'%s').read().replace('WEIGHTS', '0000803f000000c0' * 2048))" | hloc opt - --quantize-weights | FileCheck %s

// CHECK-DAG: stablehlo.constant {{.*}} : tensor<64x64xi8>
// CHECK-DAG: stablehlo.round_nearest_even {{.*}} : tensor<2x1x64xf32>
// CHECK: stablehlo.dot_general
module attributes {hloc.quantize = "w8a8"} {
  func.func @main(%x: tensor<2x64xf32>) -> tensor<2x64xf32> {
    %w = stablehlo.constant dense<"0xWEIGHTS"> : tensor<64x64xf32>
    %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<2x64xf32>, tensor<64x64xf32>) -> tensor<2x64xf32>
    return %y : tensor<2x64xf32>
  }
}
