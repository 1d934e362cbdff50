// RUN: rm -rf %t && split-file %s %t && cd %t
// RUN: not hloc compile extern.mlir --grad 0,1 --allow-extern bessel -o out.o 2>&1 | FileCheck %s --check-prefix=EXTERN
// RUN: not hloc compile extern.mlir --grad 2 -o out.o --allow-extern bessel 2>&1 | FileCheck %s --check-prefix=INTEGER
// RUN: not hloc compile extern.mlir --grad 7 -o out.o --allow-extern bessel 2>&1 | FileCheck %s --check-prefix=RANGE
// RUN: not hloc compile bits.mlir --grad 0 -o out.o 2>&1 | FileCheck %s --check-prefix=SCALAR
// RUN: not hloc compile bits.mlir --vjp 0 -o out.o 2>&1 | FileCheck %s --check-prefix=BITS
// RUN: not env HLOC_ENZYME=absent.so hloc compile sine.mlir --grad 0 -o out.o 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: not env HLOC_ENZYME=sine.mlir hloc compile sine.mlir --grad 0 -o out.o 2>&1 | FileCheck %s --check-prefix=BROKEN
// RUN: chmod +x crash hang
// RUN: not env HLOC_WORKER=%t/crash hloc compile sine.mlir --grad 0 -o out.o 2>&1 | FileCheck %s --check-prefix=CRASH
// RUN: not env HLOC_WORKER=%t/hang HLOC_ENZYME_TIMEOUT=1 hloc compile sine.mlir --grad 0 -o out.o 2>&1 | FileCheck %s --check-prefix=HANG
// RUN: not test -e out.o

// What the chosen argument does not reach needs no derivative, and a program without one needs no Enzyme.
// RUN: hloc compile extern.mlir --grad 0 --allow-extern bessel -o out.o
// RUN: env HLOC_ENZYME=absent.so hloc compile sine.mlir -o out.o

// EXTERN:  extern.mlir:3:8: error: the extern 'bessel' has no derivative
// EXTERN:  note: its derivative is needed because it depends on argument 1
// EXTERN:  extern.mlir:2:8: note: through stablehlo.sine
// INTEGER: extern.mlir:1:1: error: argument 2 of @main is tensor<i32>, and only floats have derivatives
// RANGE:   error: @main has no argument 7
// SCALAR:  bits.mlir:5:3: error: --grad needs a first result that is a real float scalar, but it is tensor<2xf32>
// BITS:    bits.mlir:4:8: error: a float that is made from the bits of another has no derivative
// MISSING: error: derivatives need Enzyme, which is not at absent.so
// MISSING: hloc setup enzyme
// BROKEN:  error: Enzyme failed
// BROKEN:  sine.mlir is not the pinned library
// CRASH:   sine.mlir:2:8: error: Enzyme crashed (signal: 9
// CRASH:   note: assertion failed
// HANG:    error: Enzyme gave no answer in 1 s

//--- extern.mlir
func.func @main(%x: tensor<f32>, %y: tensor<f32>, %n: tensor<i32>) -> tensor<f32> {
  %0 = stablehlo.sine %y : tensor<f32>
  %1 = stablehlo.custom_call @bessel(%0) : (tensor<f32>) -> tensor<f32>
  %2 = stablehlo.multiply %x, %1 : tensor<f32>
  return %2 : tensor<f32>
}

//--- bits.mlir
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.bitcast_convert %x : (tensor<2xf32>) -> tensor<2xi32>
  %1 = stablehlo.add %0, %0 : tensor<2xi32>
  %2 = stablehlo.bitcast_convert %1 : (tensor<2xi32>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}

//--- sine.mlir
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.sine %x : tensor<f32>
  return %0 : tensor<f32>
}

//--- crash
#!/bin/sh
echo assertion failed >&2
kill -9 $$

//--- hang
#!/bin/sh
exec sleep 30
