// RUN: split-file --leading-lines %s %t
// RUN: not hloc run %t/loop.mlir 2>&1 | FileCheck %s --check-prefix LOOP
// RUN: not hloc run %t/condition.mlir 2>&1 | FileCheck %s --check-prefix CONDITION
// RUN: not hloc run %t/complex.mlir -O0 2>&1 | FileCheck %s --check-prefix COMPLEX
// RUN: not hloc run %t/ulps.mlir 2>&1 | FileCheck %s --check-prefix ULPS
// RUN: hloc run %t/untaken.mlir | FileCheck %s --check-prefix UNTAKEN
// RUN: hloc compile %t/untaken.mlir -o %t/untaken.o 2>&1 | FileCheck %s --check-prefix COMPILE

//--- loop.mlir
func.func private @small(%n: tensor<i32>) {
  %cap = stablehlo.constant dense<2> : tensor<i32>
  %capped = stablehlo.minimum %n, %cap : tensor<i32>
  // LOOP: loop.mlir:[[@LINE+1]]:3: error: check.expect_eq failed at index []: got 3, expected 2
  check.expect_eq %n, %capped : tensor<i32>
  return
}

func.func @main() {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %nine = stablehlo.constant dense<9> : tensor<i32>
  %last = stablehlo.while(%n = %one) : tensor<i32>
  cond {
    %more = stablehlo.compare LT, %n, %nine : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    func.call @small(%n) : (tensor<i32>) -> ()
    %next = stablehlo.add %n, %one : tensor<i32>
    stablehlo.return %next : tensor<i32>
  }
  return
}

//--- condition.mlir
func.func @main() {
  %true = stablehlo.constant dense<true> : tensor<i1>
  %last = stablehlo.while(%more = %true) : tensor<i1>
  cond {
    // CONDITION: condition.mlir:[[@LINE+1]]:5: error: check.expect_eq_const failed at index []: got false, expected true
    check.expect_eq_const %more, dense<true> : tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.not %more : tensor<i1>
    stablehlo.return %next : tensor<i1>
  }
  return
}

//--- complex.mlir
func.func @main() {
  %z = stablehlo.constant dense<[[(0.0, 0.0), (0.0, 0.0)], [(1.0, 2.5), (7.0, 0.0)]]> : tensor<2x2xcomplex<f32>>
  // COMPLEX: failed at index [1, 0]: got (1.0, 2.5), expected (1.0, 2.0) to within 0.0001
  check.expect_almost_eq_const %z, dense<[[(0.0, 0.0), (0.0, 0.00001)], [(1.0, 2.0), (0.0, 0.0)]]> : tensor<2x2xcomplex<f32>>
  return
}

//--- ulps.mlir
func.func @main() {
  %x = stablehlo.constant dense<[0x8001, 0x3C00]> : tensor<2xf16>
  %y = stablehlo.constant dense<[0x0001, 0x3C03]> : tensor<2xf16>
  // ULPS: failed at index [1]: got 1.0, expected 1.0029297 to within 2 ulps
  check.expect_close %x, %y, max_ulp_difference = 2 : tensor<2xf16>, tensor<2xf16>
  return
}

//--- untaken.mlir
// UNTAKEN: result 0: tensor<i1> = false
// UNTAKEN-NOT: result
// COMPILE: warning: {{.*}}check ops
func.func @main() -> tensor<i1> {
  %false = stablehlo.constant dense<false> : tensor<i1>
  %taken = stablehlo.optimization_barrier %false : tensor<i1>
  %0 = "stablehlo.if"(%taken) ({
    check.expect_eq_const %false, dense<true> : tensor<i1>
    stablehlo.return %taken : tensor<i1>
  }, {
    stablehlo.return %false : tensor<i1>
  }) : (tensor<i1>) -> tensor<i1>
  return %0 : tensor<i1>
}
