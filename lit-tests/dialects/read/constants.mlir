// RUN: hloc opt %s | FileCheck %s

#weights = dense<[[1, 2], [3, 4]]> : tensor<2x2xi4>

func.func @main() {
  // CHECK: dense<{{\[\[}}1, 2], [3, 4]]> : tensor<2x2xi4>
  %0 = stablehlo.constant #weights
  // CHECK-NEXT: dense<[1.000000e+00, -2.000000e+00]> : tensor<2xf32>
  %1 = stablehlo.constant dense<"0x0000803f000000C0"> : tensor<2xf32>
  // The bytes of one element fill the tensor.
  // CHECK-NEXT: dense<258> : tensor<3xi16>
  %2 = stablehlo.constant dense<"0x0201"> : tensor<3xi16>
  // Booleans, as bits and as bytes.
  // CHECK-NEXT: dense<[true, false, true, false, false, false, false, false, true]>
  %3 = stablehlo.constant dense<"0x0501"> : tensor<9xi1>
  // CHECK-NEXT: dense<[true, false, true]>
  %4 = stablehlo.constant dense<"0x010001"> : tensor<3xi1>
  // CHECK-NEXT: dense<true> : tensor<20xi1>
  %5 = stablehlo.constant dense<"0xFF"> : tensor<20xi1>
  // CHECK-NEXT: dense<[(1.000000e+00,-1.000000e+00), (0.000000e+00,2.000000e+00)]>
  %6 = stablehlo.constant dense<[(1.0, -1.0), // a comment, with a ] and a ...
                                 (0.0, 2.0)]> : tensor<2xcomplex<f64>>
  // CHECK-NEXT: dense<> : tensor<0x3xf32>
  %7 = stablehlo.constant dense<> : tensor<0x3xf32>
  // CHECK-NEXT: dense<[7, -1]> : tensor<2xi32>
  %8 = stablehlo.constant dense_resource<torch_tensor_2_torch.int32> : tensor<2xi32>
  // CHECK-NEXT: arith.constant dense<[false, true]>
  %9 = arith.constant dense_resource<"a mask"> : tensor<2xi1>
  return
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_2_torch.int32: "0x0400000007000000FFFFFFFF",
      "a mask": "0x010000000001"
    }
  }
#-}
