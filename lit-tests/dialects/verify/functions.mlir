// Functions, calls, and ops for several devices.
// RUN: hloc opt %s --split-input-file --verify-diagnostics

func.func @f() {
  // expected-error @+1 {{'missing' does not reference a valid function}}
  call @missing() : () -> ()
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{names @missing, which is no function of this module}}
  "stablehlo.composite"() {name = "my.op", decomposition = @missing} : () -> ()
  return
}

// -----

func.func @f(%a: tensor<f32>) {
  // expected-error @+1 {{passes (), but @f takes (tensor<f32>)}}
  stablehlo.composite "my.op" {decomposition = @f} : () -> ()
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs layouts for operands and results, or for neither}}
  "stablehlo.custom_call"() {call_target_name = "g", operand_layouts = []} : () -> ()
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs the attribute 'replica_groups'}}
  %0 = "stablehlo.all_gather"(%a) {all_gather_dim = 0} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

// expected-error @+1 {{the body of func.func must end with a return}}
func.func @f() {}

// -----

// expected-error @+1 {{type of return operand 0}}
func.func @f(%x: tensor<f32>) -> tensor<4xf32> { return %x : tensor<f32> }

// -----

// expected-error @+1 {{@f is defined twice}}
func.func private @f() func.func private @f()

// -----

// expected-error @+1 {{stablehlo.iota must be inside a function}}
%0 = stablehlo.iota dim = 0 : tensor<4xf32>
