// Each syntax error names its cause and its line.
// RUN: hloc opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{%y is not defined before this use}}
  %0 = stablehlo.add %x, %y : tensor<4xf32>
  return
}

// -----

func.func @f(%x: index) {
  // expected-error @+1 {{no op has this many results}}
  %0 = arith.addi %x, %x#2147483648 : index
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{%x has type tensor<4xf32>, but is used here as tensor<2x3xf32>}}
  %0 = stablehlo.negate %x : tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{%x is defined twice}}
  %x = stablehlo.negate %x : tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{%x has only 1 result,}}
  %0 = stablehlo.negate %x#1 : tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{has 1 result, not 2}}
  %0:2 = stablehlo.negate %x : tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{has 2 operands, but 1 operand type}}
  %0 = "stablehlo.add"(%x, %x) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected 'dims ='}}
  %0 = stablehlo.reverse %x, axes = [0] : tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected one of EQ, NE, GE, GT, LE, LT, found 'LESS'}}
  %0 = stablehlo.compare LESS, %x, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{unknown op 'stablehlo.exp'}}
  %0 = stablehlo.exp %x : tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{attribute 'a' is given twice}}
  %0 = stablehlo.negate %x {a = 1, a = 2} : tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{'offsets' is not a field of gather}}
  %0 = stablehlo.negate %x {a = #stablehlo.gather<offsets = [0]>} : tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{each layout must name its axes once}}
  %0 = stablehlo.negate %x {a = #stablehlo.conv<[b, b]x[i, o]->[b, f]>} : tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected SSA operand}}
  %0 = arith.addf %x, : tensor<4xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{expected a type, found 'float32'}}
  %0 = stablehlo.iota dim = 0 : tensor<4xfloat32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{the type alias !T is not defined}}
  %0 = stablehlo.iota dim = 0 : !T
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{this string has no closing quote}}
  stablehlo.custom_call @f() {backend_config = "} : () -> ()
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{inferred shape of elements literal ([3]) does not match}}
  %0 = stablehlo.constant dense<[1.0, 2.0, 3.0]> : tensor<4xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{takes 16 bytes, but this constant has 3}}
  %0 = stablehlo.constant dense<"0x000000"> : tensor<4xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{not a hexadecimal digit}}
  %0 = stablehlo.constant dense<"0x0000000G"> : tensor<4xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{values were left out when the module was printed}}
  %0 = stablehlo.constant dense_resource<__elided__> : tensor<4xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{values were left out when the module was printed}}
  %0 = stablehlo.constant dense<[1.0, ..., 4.0]> : tensor<4xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{the values of resource 'w' are not in this file}}
  %0 = stablehlo.constant dense_resource<w> : tensor<4xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{a constant needs a tensor type of static shape}}
  %0 = stablehlo.constant dense<1.0> : tensor<?xf32>
  return
}

// -----

// expected-error @+1 {{expected '}', but the file ends here}}
func.func @f() { return
