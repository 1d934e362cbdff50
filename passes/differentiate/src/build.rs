//! Builder methods and small queries that the rest of the crate shares.

use hloc_dialects::ir::Value;
use hloc_dialects::op;
use hloc_dialects::op::{ATTACH, FREEZE, STOP};
use hloc_dialects::ops::Builder;

pub fn bytes_of(values: &[Value]) -> i64 {
    values.iter().fold(0, |sum, value| sum.saturating_add(value.shape().bytes()))
}

pub trait Build {
    fn conj(&self, x: Value) -> Value;
    /// An elementwise CHLO op whose result has the type of its last operand.
    fn chlo(&self, name: &str, operands: &[Value]) -> Value;
    fn stop(&self, x: Value) -> Value;
    fn freeze(&self, x: Value) -> Value;
    fn attach(&self, value: Value, surrogate: Value) -> Value;
}

impl Build for Builder {
    fn conj(&self, x: Value) -> Value {
        match x.made_by(op::CONJ) {
            _ if !x.element().is_complex() || x.is_zero() => x,
            Some(op) => op.operand(0),
            None => self.chlo(op::CONJ, &[x]),
        }
    }

    fn chlo(&self, name: &str, operands: &[Value]) -> Value {
        self.op(name, operands, &[operands[operands.len() - 1].ty()], &[], &[]).result(0)
    }

    fn stop(&self, x: Value) -> Value {
        self.op(STOP, &[x], &[x.ty()], &[], &[]).result(0)
    }

    fn freeze(&self, x: Value) -> Value {
        if !x.is_inexact() || x.splat().is_some() {
            return x;
        }
        self.op(FREEZE, &[x], &[x.ty()], &[], &[]).result(0)
    }

    fn attach(&self, value: Value, surrogate: Value) -> Value {
        debug_assert_eq!(value.ty(), surrogate.ty(), "the surrogate of {value}");
        self.op(ATTACH, &[value, surrogate], &[value.ty()], &[], &[]).result(0)
    }
}
