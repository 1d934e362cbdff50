// RUN: hloc opt %s --split-input-file --verify-diagnostics | FileCheck %s

!T = tensor<2xf32>
!I = tensor<i32>
func.func private @f(%x: !T, %n: !I) -> (!T, !I) {
  return %x, %n : !T, !I
}

// An integer may be called active, and has zeros for a derivative.
// CHECK-LABEL: @generic
// CHECK:       %[[R:.*]]:3 = gradient.vjp "auto" @f(%arg0, %arg1) cotangents(%arg2)
// CHECK:       %[[ZERO:.*]] = stablehlo.constant dense<0> : tensor<i32>
// CHECK:       return %[[R]]#1, %[[R]]#2, %[[ZERO]]
func.func @generic(%x: !T, %n: !I, %dy: !T) -> (!I, !T, !I) {
  %r:3 = "enzyme.autodiff"(%x, %n, %dy) <{fn = @f, width = 1 : i64, strong_zero = false,
    activity = [#enzyme<activity enzyme_active>, #enzyme.activity<enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>, #enzyme<activity enzyme_const>]}> : (!T, !I, !T) -> (!I, !T, !I)
  return %r#0, %r#1, %r#2 : !I, !T, !I
}

// CHECK-LABEL: @nothing_active
// CHECK:       %[[R:.*]]:2 = {{.*}}call @f(%arg0, %arg1)
// CHECK:       %[[ZERO:.*]] = stablehlo.constant dense<0.0
// CHECK:       return %[[R]]#0, %[[ZERO]]
func.func @nothing_active(%x: !T, %n: !I) -> (!T, !T) {
  %r:2 = enzyme.fwddiff @f(%x, %n) {activity = [#enzyme<activity enzyme_const>, #enzyme<activity enzyme_const>],
    ret_activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_constnoneed>]} : (!T, !I) -> (!T, !T)
  return %r#0, %r#1 : !T, !T
}

// -----

!T = tensor<2xf32>
func.func @f(%x: !T) -> !T {
  // expected-error @+1 {{there is no function @g}}
  %r = enzyme.autodiff @g(%x, %x) : (!T, !T) -> !T
  return %r : !T
}

// -----

!T = tensor<2xf32>
func.func @f(%x: !T) -> !T {
  // expected-error @+1 {{'activity' must be a list with 1 member}}
  %r = enzyme.autodiff @f(%x, %x) {activity = []} : (!T, !T) -> !T
  return %r : !T
}

// -----

!T = tensor<2xf32>
func.func @f(%x: !T) -> !T {
  // expected-error @+1 {{takes enzyme_active or enzyme_const, not}}
  %r = enzyme.autodiff @f(%x, %x) {activity = [#enzyme<activity enzyme_dup>], ret_activity = [#enzyme<activity enzyme_active>]} : (!T, !T) -> !T
  return %r : !T
}

// -----

!T = tensor<2xf32>
func.func @f(%x: !T) -> !T {
  // expected-error @+1 {{the operands of enzyme.fwddiff must be (tensor<2xf32>, tensor<3x2xf32>)}}
  %r = enzyme.fwddiff @f(%x, %x) {activity = [#enzyme<activity enzyme_dup>], ret_activity = [#enzyme<activity enzyme_dup>], width = 3} : (!T, !T) -> !T
  return %r : !T
}

// -----

!T = tensor<2xf32>
func.func @f(%x: !T) -> !T {
  // expected-error @+1 {{the results of enzyme.fwddiff must be (tensor<2xf32>, tensor<2xf32>)}}
  %r = enzyme.fwddiff @f(%x, %x) {activity = [#enzyme<activity enzyme_dup>], ret_activity = [#enzyme<activity enzyme_dup>]} : (!T, !T) -> !T
  return %r : !T
}

// -----

!T = tensor<2xf32>
func.func @f(%x: !T) -> !T {
  // expected-error @+1 {{'width' must be a positive integer}}
  %r = enzyme.fwddiff @f(%x, %x) {width = 0} : (!T, !T) -> !T
  return %r : !T
}

// -----

!T = tensor<2xf32>
func.func @f(%x: !T) -> !T {
  // expected-error @+1 {{needs a 'batch_shape'}}
  %r = enzyme.batch @f(%x) {batch_shape = array<i64: -1>} : (!T) -> !T
  return %r : !T
}
