// RUN: hloc inspect %s | FileCheck %s
// RUN: hloc inspect %s --json | FileCheck %s --check-prefix=JSON
// RUN: hloc inspect %s --entry refused | FileCheck %s --check-prefix=REFUSED
// RUN: hloc inspect %s --vjp 0 | FileCheck %s --check-prefix=TAPE
// RUN: hloc inspect %s --entry open_loop | FileCheck %s --check-prefix=OPEN

!M = tensor<8x8xf32>
!I = tensor<i32>

// Ten trips, each of a dot (2 * 8 * 8 * 8) and an add (64).
// CHECK:      function   @main
// CHECK-NEXT: input 0    tensor<8x8xf32>  weights
// CHECK-NEXT: output 0   tensor<8x8xf32>
// CHECK-NEXT: FLOPs      10880
// CHECK-NEXT: constants  0 bytes
// CHECK-NEXT: scratch    {{[0-9]+}} bytes
// CHECK:      ops (9)
// CHECK-NEXT:   3  stablehlo.constant
// CHECK-NEXT:   2  stablehlo.add
// CHECK-NOT:  unsupported

// JSON-DAG: "flops": 10880,
// JSON-DAG: "name": "weights"
// JSON-DAG: "scratch_bytes": {{[0-9]+}}
// JSON-DAG: "stablehlo.dot": 1,
// JSON-DAG: "unsupported": []
func.func @main(%w: !M loc("weights")) -> !M {
  %zero = stablehlo.constant dense<0> : !I
  %two = stablehlo.constant dense<2> : !I
  %limit = stablehlo.constant dense<19> : !I
  // TAPE: tape       2560 bytes (2.5 KiB) in 10 rows, for the loop at {{.*}}inspect.mlir:[[@LINE+1]]:10
  %0:2 = stablehlo.while(%i = %zero, %x = %w) : !I, !M cond {
    %more = stablehlo.compare LT, %i, %limit : (!I, !I) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %two : !I
    %y = func.call @step(%x, %w) : (!M, !M) -> !M
    stablehlo.return %next, %y : !I, !M
  }
  return %0#1 : !M
}

func.func private @step(%x: !M, %w: !M) -> !M {
  %0 = stablehlo.dot %x, %w : (!M, !M) -> !M
  %1 = stablehlo.add %0, %x : !M
  return %1 : !M
}

// OPEN: FLOPs      1 or more: a loop's trip count depends on the inputs
func.func @open_loop(%start: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.while(%x = %start) : tensor<f32> cond {
    %more = stablehlo.compare GE, %x, %start : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %y = stablehlo.sine %x : tensor<f32>
    stablehlo.return %y : tensor<f32>
  }
  return %0 : tensor<f32>
}

// REFUSED: input 0    tensor<8x8xf32>
// REFUSED: unsupported (4)
func.func @refused(%x: !M) -> !M {
  // REFUSED: :[[@LINE+1]]:8: error: @xla_python_cpu_callback calls back into Python
  %0 = stablehlo.custom_call @xla_python_cpu_callback(%x) : (!M) -> !M
  // REFUSED: :[[@LINE+1]]:8: error: unknown op 'vendor.blur'
  %1 = vendor.blur %0 : !M
  %2 = vendor.blur %1 : !M
  // REFUSED: :[[@LINE+1]]:8: error: stablehlo.all_gather is a collective
  %3 = "stablehlo.all_gather"(%2) {all_gather_dim = 0, replica_groups = dense<[[0], [1]]> : tensor<2x1xi64>} : (!M) -> !M
  // REFUSED: :[[@LINE+1]]:8: error: unknown custom call @sharpen
  %4 = stablehlo.custom_call @sharpen(%3) : (!M) -> !M
  return %4 : !M
}
