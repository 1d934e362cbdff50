// RUN: hloc opt %s --prepare --lift-constants --wrap-derivative | FileCheck %s

// CHECK: func.func public @main(%{{.*}}: tensor<2xf32>{{.*}}, %{{.*}}: tensor<2xf32>{{.*}}) -> (tensor<f32>, tensor<2xf32> {jax.result_info = "grad_weight_0"})
// CHECK-NOT: @unused
module attributes {
  hloc.entry = "loss",
  hloc.shapes = [{argument = "x", dims = array<i64: 2>}],
  hloc.bindings = [{argument = "0", keys = ["w"], values = [dense<[1.0, 2.0]> : tensor<2xf32>]}],
  hloc.lifted = [],
  hloc.derivative = ["--grad", "weight_0"]
} {
  func.func @loss(%x: tensor<?xf32> loc("x"), %w: tensor<2xf32> loc("w")) -> tensor<f32> {
    %0 = stablehlo.dot_general %x, %w, contracting_dims = [0] x [0] : (tensor<?xf32>, tensor<2xf32>) -> tensor<f32>
    return %0 : tensor<f32>
  }
  func.func @unused() {
    return
  }
}
