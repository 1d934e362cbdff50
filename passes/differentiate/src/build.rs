//! Builder methods and small queries that the rest of the crate shares.

use hloc_dialects::ir::{Element, Op, Shape, Value};
use hloc_dialects::ops::{Builder, Padding};
use hloc_normalize::rewrite::{read_at, write_at};

/// Hides a value from the sweep under way, and from no other. `gradient.stop` hides it from all.
pub const FREEZE: &str = "gradient.freeze";
/// Has the value of its first operand and the derivative of its second, for the sweep under way.
pub const ATTACH: &str = "gradient.attach";
pub const STOP: &str = "gradient.stop";

pub fn is_inexact(value: Value) -> bool {
    let element = value.element();
    element.is_float() || element.is_complex()
}

pub fn is_zero(value: Value) -> bool {
    value.splat().is_some_and(|literal| match literal.element().is_complex() {
        true => literal.bytes().iter().all(|&byte| byte == 0),
        false => literal.float(0) == 0.0,
    })
}

/// The op that defines `value`, if it has this name.
pub fn made_by(value: Value, name: &str) -> Option<Op> {
    value.defining_op().filter(|op| op.name() == name)
}

/// Operands, then what the regions capture.
pub fn inputs_of(op: Op) -> Vec<Value> {
    let mut inputs = op.operands();
    if !op.regions().is_empty() {
        inputs.extend(op.captures());
    }
    inputs
}

pub fn pick(values: &[Value], positions: &[usize]) -> Vec<Value> {
    positions.iter().map(|&index| values[index]).collect()
}

pub fn bytes_of(values: &[Value]) -> i64 {
    values.iter().fold(0, |sum, value| sum.saturating_add(value.shape().bytes()))
}

/// The shape of `count` tensors like `value`, along a new first axis.
pub fn stacked(value: Value, count: i64) -> Shape {
    value.shape().with_dims(&[vec![count], value.dims()].concat())
}

pub fn other_axes(rank: usize, axes: &[usize]) -> Vec<usize> {
    (0..rank).filter(|axis| !axes.contains(axis)).collect()
}

pub trait Build {
    fn zeros(&self, like: Value) -> Value;
    fn scale(&self, x: Value, factor: f64) -> Value;
    /// `x` where `mask` holds, and zero elsewhere.
    fn masked(&self, mask: Value, x: Value) -> Value;
    fn conj(&self, x: Value) -> Value;
    /// An elementwise CHLO op whose result has the type of its last operand.
    fn chlo(&self, name: &str, operands: &[Value]) -> Value;
    /// A conversion that also goes between real and complex types.
    fn cast(&self, x: Value, element: Element) -> Value;
    /// The sum of the terms that are there.
    fn total(&self, terms: impl IntoIterator<Item = Option<Value>>) -> Option<Value>;
    fn pad_with_zeros(&self, x: Value, low: &[i64], high: &[i64]) -> Value;
    fn pad_axis(&self, x: Value, axis: usize, low: i64, high: i64) -> Value;
    fn row(&self, stack: Value, index: Value) -> Value;
    fn set_row(&self, stack: Value, index: Value, row: Value) -> Value;
    fn stop(&self, x: Value) -> Value;
    fn freeze(&self, x: Value) -> Value;
    fn attach(&self, value: Value, surrogate: Value) -> Value;
}

impl Build for Builder {
    fn zeros(&self, like: Value) -> Value {
        self.like(like, 0.0)
    }

    fn scale(&self, x: Value, factor: f64) -> Value {
        self.mul(x, self.like(x, factor))
    }

    fn masked(&self, mask: Value, x: Value) -> Value {
        self.select(mask, x, self.zeros(x))
    }

    fn conj(&self, x: Value) -> Value {
        match made_by(x, "chlo.conj") {
            _ if !x.element().is_complex() || is_zero(x) => x,
            Some(op) => op.operand(0),
            None => self.chlo("chlo.conj", &[x]),
        }
    }

    fn chlo(&self, name: &str, operands: &[Value]) -> Value {
        self.op(name, operands, &[operands[operands.len() - 1].ty()], &[], &[]).result(0)
    }

    fn cast(&self, x: Value, element: Element) -> Value {
        match (x.element().is_complex(), element.is_complex()) {
            (false, true) => {
                let real = self.convert(x, element.real());
                self.complex(real, self.zeros(real))
            }
            (true, false) => self.convert(self.real(x), element),
            _ => self.convert(x, element),
        }
    }

    fn total(&self, terms: impl IntoIterator<Item = Option<Value>>) -> Option<Value> {
        terms.into_iter().flatten().reduce(|sum, term| self.add(sum, term))
    }

    fn pad_with_zeros(&self, x: Value, low: &[i64], high: &[i64]) -> Value {
        let padding = Padding { low: low.to_vec(), high: high.to_vec(), interior: vec![0; low.len()] };
        self.pad(x, self.scalar(x.element(), 0.0), padding)
    }

    fn pad_axis(&self, x: Value, axis: usize, low: i64, high: i64) -> Value {
        let only = |amount: i64| (0..x.rank()).map(|other| if other == axis { amount } else { 0 }).collect::<Vec<_>>();
        self.pad_with_zeros(x, &only(low), &only(high))
    }

    fn row(&self, stack: Value, index: Value) -> Value {
        read_at(self, stack, 0, index)
    }

    fn set_row(&self, stack: Value, index: Value, row: Value) -> Value {
        write_at(self, stack, 0, index, row)
    }

    fn stop(&self, x: Value) -> Value {
        self.op(STOP, &[x], &[x.ty()], &[], &[]).result(0)
    }

    fn freeze(&self, x: Value) -> Value {
        if !is_inexact(x) || x.splat().is_some() {
            return x;
        }
        self.op(FREEZE, &[x], &[x.ty()], &[], &[]).result(0)
    }

    fn attach(&self, value: Value, surrogate: Value) -> Value {
        debug_assert_eq!(value.ty(), surrogate.ty(), "the surrogate of {value}");
        self.op(ATTACH, &[value, surrogate], &[value.ty()], &[], &[]).result(0)
    }
}
