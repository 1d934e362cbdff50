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

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs replica_groups to hold each id from 0 up once}}
  %0 = "stablehlo.all_gather"(%a) {all_gather_dim = 0, replica_groups = dense<1> : tensor<1x2xi64>}
    : (tensor<4xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs 6 to be a whole number of parts of 4}}
  %0 = "stablehlo.all_gather"(%a) {all_gather_dim = 0, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}
    : (tensor<4xf32>) -> tensor<6xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs split_count to be the size of a group}}
  %0 = "stablehlo.all_to_all"(%a) {split_dimension = 0, concat_dimension = 0, split_count = 4,
    replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs distinct sources and distinct targets}}
  %0 = "stablehlo.collective_permute"(%a) {source_target_pairs = dense<[[0, 1], [2, 1]]> : tensor<2x2xi64>}
    : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs a token after its data}}
  %0 = "stablehlo.outfeed"(%a) : (tensor<4xf32>) -> !stablehlo.token
  return
}
