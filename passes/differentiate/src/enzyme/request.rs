//! The module that Enzyme is given: for each piece a function, and an `enzyme.autodiff` or `enzyme.fwddiff` of it.
//!
//! All that a piece reads is an argument, so neither constants nor the user's attributes and locations travel as text.

use hloc_dialects::ir::{Attr, Loc, Mapping, Op, PrintOptions, Type, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{Builder, Kind, types_of};
use rustc_hash::FxHashSet;

use crate::Mode;
use crate::activity::Activity;

/// The file name of the locations `PLACE:piece:op`, which tell where Enzyme's ops and errors come from.
pub const PLACE: &str = "piece";

pub struct Question {
    pub mode: Mode,
    pub ops: Vec<Op>,
    /// What the ops read from elsewhere, and whether it has a derivative.
    pub inputs: Vec<(Value, bool)>,
    /// The results whose derivative matters elsewhere.
    pub outputs: Vec<Value>,
}

/// An argument of the derivative of a piece.
#[derive(Clone, Copy)]
pub enum Argument {
    Primal(Value),
    SeedOf(Value),
}

/// Operands that Enzyme must see to be the constant zero.
fn is_built_in(op: Op, index: usize) -> bool {
    index == 1 && matches!(op.name(), op::REDUCE | op::PAD)
}

impl Question {
    pub fn new(ops: &[Op], activity: &Activity, mode: Mode) -> Self {
        let members: FxHashSet<Op> = ops.iter().copied().collect();
        let mut seen: FxHashSet<Value> = ops.iter().map(|op| op.result(0)).collect();
        let read =
            |op: Op| (0..op.operand_count()).filter(move |&at| !is_built_in(op, at)).map(move |at| op.operand(at));
        let inputs = ops.iter().copied().flat_map(read).filter(|&value| seen.insert(value));
        let is_active = |value: Value| activity.users(value).iter().any(|user| members.contains(user));
        let is_returned = |value: Value| value.uses().iter().any(|at| at.op.name() == op::RETURN);
        let leaves =
            |&value: &Value| is_returned(value) || activity.users(value).iter().any(|user| !members.contains(user));
        Self {
            mode,
            ops: ops.to_vec(),
            inputs: inputs.map(|value| (value, is_active(value))).collect(),
            outputs: ops.iter().map(|op| op.result(0)).filter(leaves).collect(),
        }
    }

    /// In Enzyme's order: each tangent follows its value, and cotangents come last.
    pub fn arguments(&self) -> Vec<Argument> {
        let mut arguments = Vec::new();
        for &(value, is_active) in &self.inputs {
            arguments.push(Argument::Primal(value));
            arguments.extend((is_active && self.mode == Mode::Forward).then_some(Argument::SeedOf(value)));
        }
        if self.mode == Mode::Reverse {
            arguments.extend(self.outputs.iter().copied().map(Argument::SeedOf));
        }
        arguments
    }

    /// The values whose derivatives Enzyme returns.
    pub fn differentiated(&self) -> Vec<Value> {
        match self.mode {
            Mode::Forward => self.outputs.clone(),
            Mode::Reverse => self.inputs.iter().filter(|(_, is_active)| *is_active).map(|&(value, _)| value).collect(),
        }
    }

    pub fn argument_types(&self) -> Vec<Type> {
        self.arguments().into_iter().map(|(Argument::Primal(value) | Argument::SeedOf(value))| value.ty()).collect()
    }

    fn build(&self, b: &Builder, number: usize) {
        let inputs: Vec<Value> = self.inputs.iter().map(|&(value, _)| value).collect();
        let name = format!("piece{number}");
        b.function(&name, &types_of(&inputs), |b, arguments| {
            let mut mapping: Mapping = inputs.iter().copied().zip(arguments.iter().copied()).collect();
            for (index, &op) in self.ops.iter().enumerate() {
                let copy = plain_copy(&b.with_loc(Loc::file(PLACE, number as u32, index as u32)), op, &mapping);
                mapping.insert(op.result(0), copy);
            }
            self.outputs.iter().map(|output| mapping[output]).collect()
        });

        let (op, active, returned) = match self.mode {
            Mode::Forward => ("enzyme.fwddiff", "dup", "dupnoneed"),
            Mode::Reverse => ("enzyme.autodiff", "active", "activenoneed"),
        };
        let activity = |name: &str| Attr::opaque("enzyme", &format!("activity<enzyme_{name}>"));
        let of_inputs = self.inputs.iter().map(|&(_, is_active)| activity(if is_active { active } else { "const" }));
        let attrs = [
            ("fn", Attr::symbol(&name)),
            ("activity", Attr::array(&of_inputs.collect::<Vec<_>>())),
            ("ret_activity", Attr::array(&vec![activity(returned); self.outputs.len()])),
        ];
        let entry = b.function(&entry_name(number), &self.argument_types(), |b, arguments| {
            b.op(op, arguments, &types_of(&self.differentiated()), &attrs, &[]).results()
        });
        entry.remove_attr("sym_visibility");
    }
}

pub fn entry_name(number: usize) -> String {
    format!("derivative{number}")
}

fn plain_copy(b: &Builder, op: Op, mapping: &Mapping) -> Value {
    let operand = |(index, value): (usize, Value)| match is_built_in(op, index) {
        true => b.scalar(value.element(), 0.0),
        false => mapping[&value],
    };
    let operands: Vec<Value> = op.operands().into_iter().enumerate().map(operand).collect();
    match op.kind() {
        Kind::Reduce { mut axes } => {
            axes.sort_unstable();
            b.sum(operands[0], &axes)
        }
        kind => {
            let copy = b.create(&kind, &operands, &op.result_types(), &[]);
            op.attr("precision_config").into_iter().for_each(|precision| copy.set_attr("precision_config", precision));
            copy.result(0)
        }
    }
}

pub fn write(questions: &[Question]) -> String {
    let module = Op::new_module(Loc::unknown());
    for (number, question) in questions.iter().enumerate().filter(|(_, question)| !question.ops.is_empty()) {
        question.build(&Builder::at_end(module.body(), Loc::unknown()), number);
    }
    module.print(PrintOptions { generic: true, locations: true, ..PrintOptions::default() })
}
