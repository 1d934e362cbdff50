// --verify-diagnostics fails on an error that is missing, on another line, or not expected.
// RUN: not hloc opt %s --split-input-file --verify-diagnostics 2>&1 | FileCheck %s

// CHECK: :[[@LINE+1]]:1: error: expected error "nothing is wrong" was not produced
// expected-error @+1 {{nothing is wrong}}
func.func private @fine()

// -----

// CHECK: :[[@LINE+2]]:1: error: expected error "is not defined" was not produced
// CHECK: :[[@LINE+3]]:10: error: unexpected error: %x is not defined
// expected-error @below {{is not defined}}
func.func @elsewhere() {
  return %x : tensor<f32>
}
