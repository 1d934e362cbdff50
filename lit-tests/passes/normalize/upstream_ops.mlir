// RUN: hloc opt %s --normalize | FileCheck %s
// RUN: hloc run %s
// RUN: hloc run %s -O0

// CHECK-NOT: {{(arith|math|scf|tensor|shape)\.}}
func.func @main() {
  %numbers = stablehlo.constant dense<[-7, 2, 5, 40]> : tensor<4xi32>
  %x = stablehlo.optimization_barrier %numbers : tensor<4xi32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = tensor.dim %x, %c0 : tensor<4xi32>
  %minus_seven = tensor.extract %x[%c0] : tensor<4xi32>
  %two = tensor.extract %x[%c1] : tensor<4xi32>

  %floor = arith.floordivsi %minus_seven, %two : i32
  %ceiling = arith.ceildivsi %minus_seven, %two : i32
  %unsigned = arith.divui %minus_seven, %two : i32
  %above = arith.cmpi ugt, %minus_seven, %two : i32
  %all_ones = arith.extsi %above : i1 to i32
  %odd = arith.trunci %two : i32 to i1
  %bit = arith.extui %odd : i1 to i32
  %integers = tensor.from_elements %floor, %ceiling, %unsigned, %all_ones, %bit : tensor<5xi32>
  check.expect_eq_const %integers, dense<[-4, -3, 2147483644, -1, 0]> : tensor<5xi32>

  %negative = arith.sitofp %minus_seven : i32 to f64
  %nan = math.sqrt %negative : f64
  %number = arith.maxnumf %nan, %negative : f64
  %unordered = arith.cmpf ult, %nan, %negative : f64
  %size = math.absf %negative : f64
  %chosen = arith.select %unordered, %size, %nan : f64
  %floats = tensor.from_elements %number, %chosen : tensor<2xf64>
  check.expect_eq_const %floats, dense<[-7.0, 7.0]> : tensor<2xf64>

  // Running sums from the second element on.
  %sums = scf.for %i = %c1 to %c4 step %c1 iter_args(%partial = %x) -> tensor<4xi32> {
    %before = arith.subi %i, %c1 : index
    %left = tensor.extract %partial[%before] : tensor<4xi32>
    %here = tensor.extract %partial[%i] : tensor<4xi32>
    %sum = arith.addi %left, %here : i32
    %next = tensor.insert %sum into %partial[%i] : tensor<4xi32>
    scf.yield %next : tensor<4xi32>
  }
  check.expect_eq_const %sums, dense<[-7, -5, 0, 40]> : tensor<4xi32>

  %hundred = arith.constant 100 : i32
  %power = scf.while (%value = %two) : (i32) -> i32 {
    %doubled = arith.muli %value, %two : i32
    %small = arith.cmpi slt, %doubled, %hundred : i32
    scf.condition(%small) %doubled : i32
  } do {
  ^bb0(%value: i32):
    scf.yield %value : i32
  }
  %which = arith.index_cast %two : i32 to index
  %picked = scf.index_switch %which -> i32
  case 5 { scf.yield %floor : i32 }
  case 2 {
    %branch = scf.if %above -> i32 { scf.yield %power : i32 } else { scf.yield %two : i32 }
    scf.yield %branch : i32
  }
  default { scf.yield %hundred : i32 }
  %filled = tensor.splat %picked : tensor<2xi32>
  %woven = tensor.insert_slice %filled into %x[1] [2] [2] : tensor<2xi32> into tensor<4xi32>
  %square = tensor.expand_shape %woven [[0, 1]] output_shape [2, 2] : tensor<4xi32> into tensor<2x2xi32>
  check.expect_eq_const %square, dense<[[-7, 128], [5, 128]]> : tensor<2x2xi32>
  %column = tensor.extract_slice %square[0, %c0] [2, 1] [1, 1] : tensor<2x2xi32> to tensor<2xi32>
  check.expect_eq_const %column, dense<[-7, 5]> : tensor<2xi32>
  return
}
