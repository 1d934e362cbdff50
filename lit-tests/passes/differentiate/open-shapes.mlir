// RUN: hloc run %s | FileCheck %s

// The callee, and the custom rule inside it, take their shapes from the derivative's operands.
// CHECK: result 0: tensor<3xf64> = [8.0, 16.0, 24.0]
!T = tensor<?xf64>
func.func @main() -> !T {
  %c = stablehlo.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf64>
  %x = tensor.cast %c : tensor<3xf64> to !T
  %g = gradient.grad "auto" @loss(%x) : (!T) -> !T
  return %g : !T
}

func.func private @loss(%x: !T) -> tensor<f64> {
  %y = call @twice(%x) : (!T) -> !T
  %s = stablehlo.dot_general %y, %y, contracting_dims = [0] x [0] : (!T, !T) -> tensor<f64>
  return %s : tensor<f64>
}

func.func private @twice(%x: !T) -> !T attributes {gradient.vjp = @rule} {
  %y = stablehlo.add %x, %x : !T
  return %y : !T
}

func.func private @rule(%x: !T, %dy: !T) -> (!T, !T) {
  %y = call @twice(%x) : (!T) -> !T
  %dx = stablehlo.add %dy, %dy : !T
  return %y, %dx : !T, !T
}
