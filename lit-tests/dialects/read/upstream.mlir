// Upstream dialects mix with StableHLO, and lowered code reads back.
// RUN: hloc opt %s | hloc opt | FileCheck %s
// RUN: hloc opt %s --mlir-print-op-generic | hloc opt | FileCheck %s

!V = tensor<?xf32>

// CHECK-LABEL: @mixed
func.func @mixed(%x: !V, %flag: tensor<i1>) -> !V {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  // CHECK: %[[SIZE:.*]] = tensor.dim %arg0, %c0 : tensor<?xf32>
  %size = tensor.dim %x, %zero : !V
  // CHECK: %[[LOOP:.*]]:2 = scf.for %{{.*}} = %c0 to %[[SIZE]] step %c1 iter_args
  %loop:2 = scf.for %i = %zero to %size step %one iter_args(%y = %x, %n = %zero) -> (!V, index) {
    %taken = tensor.extract %flag[] : tensor<i1>
    // CHECK: scf.if
    // CHECK-NEXT: stablehlo.sine
    %z = scf.if %taken -> (!V) {
      %sine = stablehlo.sine %y : !V
      scf.yield %sine : !V
    } else {
      scf.yield %y : !V
    }
    scf.yield %z, %i : !V, index
  }
  // CHECK: arith.addi %[[LOOP]]#1, %c1 : index
  %next = arith.addi %loop#1,
    %one : index
  // CHECK: scf.index_switch
  // CHECK-NEXT: case 2 {
  // CHECK-NEXT: stablehlo.negate
  %chosen = scf.index_switch %next -> !V
  case 2 {
    %negated = stablehlo.negate %x : !V
    scf.yield %negated : !V
  }
  default {
    scf.yield %loop#0 : !V
  }
  // CHECK: scf.while
  // CHECK: scf.condition
  %last = scf.while (%y = %chosen) : (!V) -> !V {
    %more = tensor.extract %flag[] : tensor<i1>
    scf.condition(%more) %y : !V
  } do {
  ^bb0(%y: !V):
    %cosine = stablehlo.cosine %y : !V
    scf.yield %cosine : !V
  }
  return %last : !V
}

// CHECK-LABEL: llvm.func @lowered
// CHECK: llvm.call @lowered
// CHECK: llvm.br ^bb1
llvm.func @lowered(%x: f32) -> f32 {
  %0 = llvm.call @lowered(%x) : (f32) -> f32
  llvm.br ^next(%0 : f32)
^next(%y: f32):
  llvm.return %y : f32
}

// CHECK-LABEL: @branching
// CHECK: cf.br ^bb1
func.func @branching() {
  cf.br ^next
^next:
  return
}
