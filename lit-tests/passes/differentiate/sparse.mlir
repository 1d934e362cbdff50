// RUN: hloc compile %s --jacobian 0 --sparse --print-ir-after differentiate,optimize -o %t.o 2>&1 | FileCheck %s
// RUN: hloc compile %s --jacobian 0 --sparse -O0 --print-ir-after differentiate -o %t.o 2>&1 | FileCheck %s --check-prefix COLOURS

// The seven products are one stage. Its derivatives are its inputs, so it has no step.
// CHECK: rows = dense<[0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6]>
// CHECK: func.func {{.*}}@main({{.*}}) -> (tensor<7xf64>{{.*}}, tensor<14xf64>
// CHECK: "hloc.stages"{{.*}}instances = 7{{.*}}steps = dense<> : tensor<0xi32>
// CHECK: family = "stages"

// Two sweeps give all eight columns.
// COLOURS: dense<[0, 1, 0, 1, 0, 1, 0, 1]>
// COLOURS: stablehlo.gather{{.*}}(tensor<14xf64>, tensor<14xi64>) -> tensor<14xf64>
func.func @main(%x: tensor<8xf64>) -> tensor<7xf64> {
  %left = stablehlo.slice %x [0:7] : (tensor<8xf64>) -> tensor<7xf64>
  %right = stablehlo.slice %x [1:8] : (tensor<8xf64>) -> tensor<7xf64>
  %y = stablehlo.multiply %left, %right : tensor<7xf64>
  return %y : tensor<7xf64>
}
