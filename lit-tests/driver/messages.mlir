// RUN: split-file %s %t && cd %t
// RUN: not hloc compile wrong.mlir -o wrong.o 2>&1 | FileCheck %s --strict-whitespace --check-prefix=ERROR
// RUN: not hloc compile - -o wrong.o < wrong.mlir 2>&1 | FileCheck %s --check-prefix=STDIN
// RUN: hloc compile hoisted.mlir -o hoisted.o -v 2>&1 | FileCheck %s --check-prefix=VERBOSE
// RUN: hloc compile hoisted.mlir -o hoisted.o --print-ir-after optimize 2>&1 | FileCheck %s --check-prefix=DUMP

// ERROR:      {{^}}wrong.mlir:2:8: error:
// ERROR-NEXT: {{^}}  %0 = stablehlo.sine %x : tensor<i32> loc("model.py":2:12)
// ERROR-NEXT: {{^}}       ^
// ERROR:      {{^}}model.py:2:12: note: exported from here
// ERROR-NEXT: {{^}}    return jnp.sin(x)

// STDIN:      <stdin>:2:8: error:
// STDIN-NEXT: %0 = stablehlo.sine

// VERBOSE: read {{.*}} ms
// VERBOSE: warning: 1 of the arguments are constants that JAX left out
// VERBOSE: normalize {{.*}} ms
// VERBOSE: llvm {{.*}} ms

// DUMP: IR Dump After
// DUMP: hloc.kernel

//--- wrong.mlir
func.func @main(%x: tensor<i32>) -> tensor<i32> {
  %0 = stablehlo.sine %x : tensor<i32> loc("model.py":2:12)
  return %0 : tensor<i32>
}

//--- model.py
def f(x):
    return jnp.sin(x)

//--- hoisted.mlir
func.func @main(%w: tensor<512xf32> {jax.const = true}) -> tensor<512xf32> {
  %0 = stablehlo.negate %w : tensor<512xf32>
  return %0 : tensor<512xf32>
}
