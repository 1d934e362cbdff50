//! Copies Enzyme's derivative of a piece into the program, each op once its seeds are known.
//!
//! The answer computes primal values again; those are taken from the program instead. Enzyme conjugates complex
//! cotangents and JAX does not, so they are conjugated on the way in and on the way out.

use hloc_dialects::ir::{Mapping, Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{Builder, types_of};
use hloc_dialects::read::STRONG_ZERO;
use rustc_hash::FxHashSet;

use super::polish::polished;
use super::request::{self, Argument, Question};
use crate::Mode;
use crate::build::Build;

#[derive(Default)]
pub struct Answer {
    conjugates: bool,
    originals: Vec<Op>,
    covered: FxHashSet<Op>,
    /// From values of the program to the arguments and results of the answer that stand for their derivatives.
    seeds: Mapping,
    derivatives: Vec<(Value, Value)>,
    /// The values of the answer that depend on a seed, and the ops that make them and are not copied yet.
    linear: FxHashSet<Value>,
    waiting: Vec<Op>,
    /// From values of the answer to those of the program.
    copied: Mapping,
    adds: Vec<Op>,
    /// The ops whose adjoint must be zero where their cotangent is, even if their slope is not finite.
    strong: FxHashSet<Op>,
}

impl Answer {
    pub fn new(module: Op, number: usize, question: Question) -> Result<Self, String> {
        if question.ops.is_empty() {
            return Ok(Self::default());
        }
        let called = |op: Op| module.function(op.attr("callee")?.as_symbol()?);
        let entry = module.function(&request::entry_name(number));
        let function = entry.and_then(|entry| called(entry.body().first_op()?)).ok_or("a derivative is missing")?;
        let (body, differentiated) = (function.body(), question.differentiated());
        if function.signature() != (question.argument_types(), types_of(&differentiated)) {
            return Err("a derivative has another signature than was asked for".to_owned());
        }
        let mut answer = Self {
            conjugates: question.mode == Mode::Reverse,
            covered: question.ops.iter().copied().collect(),
            derivatives: differentiated.into_iter().zip(body.returned()).collect(),
            ..Self::default()
        };
        for (argument, own) in question.arguments().into_iter().zip(body.arguments()) {
            match argument {
                Argument::Primal(value) => _ = answer.copied.insert(own, value),
                Argument::SeedOf(value) => {
                    answer.seeds.insert(value, own);
                    answer.linear.insert(own);
                }
            }
        }
        for op in body.body_ops() {
            if !matches!(op.dialect(), "stablehlo" | "chlo") || op.result_count() != 1 {
                return Err(format!("it holds {}", op.name()));
            }
            if op.operands().iter().any(|operand| answer.linear.contains(operand)) {
                answer.linear.insert(op.result(0));
                answer.waiting.push(op);
            }
        }
        if question.ops[0].root().attr(STRONG_ZERO).is_some() {
            answer.strong = answer.covered.clone();
        }
        answer.originals = question.ops;
        Ok(answer)
    }

    pub fn keep_zeros_through(&mut self, ops: &FxHashSet<Op>) {
        self.strong.extend(self.originals.iter().filter(|op| ops.contains(op)));
    }

    pub fn covers(&self, op: Op) -> bool {
        self.covered.contains(&op)
    }

    /// Supplies the tangent of an input or the cotangent of an output, if the answer still wants it.
    pub fn seed(&mut self, b: &Builder, value: Value, seed: impl FnOnce() -> Value) {
        if let Some(argument) = self.seeds.remove(&value) {
            self.copied.insert(argument, if self.conjugates { b.conj(seed()) } else { seed() });
        }
    }

    /// The tangent of an output or the cotangent of an input, given once. Its seeds must have been supplied.
    pub fn derivative(&mut self, b: &Builder, value: Value) -> Option<Value> {
        let position = self.derivatives.iter().position(|&(of, _)| of == value)?;
        let own = self.derivatives.remove(position).1;
        let derivative = self.copy(b, own);
        Some(if self.conjugates { b.conj(derivative) } else { derivative })
    }

    /// The values whose derivatives have not been asked for.
    pub fn remaining_inputs(&self) -> Vec<Value> {
        self.derivatives.iter().map(|&(value, _)| value).collect()
    }

    /// Copies all that the seeds so far allow, in Enzyme's order, which keeps each cotangent alive only briefly.
    pub fn copy_ready_ops(&mut self, b: &Builder) {
        for op in std::mem::take(&mut self.waiting) {
            let is_known = |operand: &Value| !self.linear.contains(operand) || self.copied.contains_key(operand);
            if op.operands().iter().all(is_known) {
                self.copy(b, op.result(0));
            } else {
                self.waiting.push(op);
            }
        }
    }

    /// The additions of derivatives that were copied since the last call.
    pub fn take_adds(&mut self) -> Vec<Op> {
        std::mem::take(&mut self.adds)
    }

    fn copy(&mut self, b: &Builder, value: Value) -> Value {
        if let Some(&known) = self.copied.get(&value) {
            return known;
        }
        let op = value.defining_op().expect("seeds are supplied before they are used");
        let operands: Vec<Value> = op.operands().into_iter().map(|operand| self.copy(b, operand)).collect();
        let place = op.loc().positions().into_iter().find(|position| position.file == request::PLACE);
        let original = place.and_then(|position| self.originals.get(position.column as usize)).copied();
        let copy = match original {
            Some(original) if !self.linear.contains(&value) && repeats(op, &operands, original) => original.result(0),
            _ => self.rebuild(&b.with_loc(original.map_or(b.loc, Op::loc)), op, &operands),
        };
        let scales = matches!(op.name(), op::MULTIPLY | op::DIVIDE);
        let cotangent = op.operands().iter().position(|operand| self.linear.contains(operand)).map(|at| operands[at]);
        let copy = match cotangent
            .filter(|_| scales && original.is_some_and(|original| self.strong.contains(&original)))
        {
            // Only a NaN is replaced: an outer derivative needs the slope where the cotangent merely passes zero.
            Some(cotangent) => b.select(b.and(b.eq(cotangent, b.zeros(cotangent)), b.ne(copy, copy)), cotangent, copy),
            None => copy,
        };
        self.copied.insert(value, copy);
        copy
    }

    fn rebuild(&mut self, b: &Builder, op: Op, operands: &[Value]) -> Value {
        let is_linear = self.linear.contains(&op.result(0));
        if is_linear && let Some(better) = polished(b, op, operands) {
            return better;
        }
        let copy = b.recreate(op, operands, &op.result_types());
        copy.walk().into_iter().for_each(|inner| inner.set_loc(b.loc));
        if is_linear && op.name() == op::ADD {
            self.adds.push(copy);
        }
        copy.result(0)
    }
}

/// Whether `op`, on these operands, is Enzyme's copy of `original`.
fn repeats(op: Op, operands: &[Value], original: Op) -> bool {
    let same = |(&x, y): (&Value, Value)| x == y || x.splat().is_some() && x.splat() == y.splat();
    op.result(0).ty() == original.result(0).ty()
        && op.kind() == original.kind()
        && operands.len() == original.operand_count()
        && operands.iter().zip(original.operands()).all(same)
}
