//! `emit-entry`: replaces the planned `@main` by `hloc_entry(inputs, outputs, scratch, pool)`, which calls the kernels.

use std::cell::RefCell;

use hloc_dialects::ir::{Attr, Block, Element, Op, Type, Value};
use hloc_dialects::ops::Kind;
use hloc_dialects::{Result, keys, op, refuse};
use rustc_hash::FxHashMap;

use super::Place;
use crate::builder::{Code, Inlining, Pointer, Unit};

/// LLVM's time grows faster than a function's length, so long runs of ops become functions of their own.
const OPS_PER_FUNCTION: usize = 200;

struct Entry<'a> {
    /// Inputs, outputs, scratch and pool; then where the status is kept, if the program can fail.
    arguments: &'a [Value],
    stack: RefCell<FxHashMap<i64, Value>>,
}

/// Whether a generated function's first argument is the list of inputs.
pub fn takes_inputs(function: &str) -> bool {
    function == "hloc_entry" || function.starts_with("part.")
}

pub fn emit_entry(module: Op) -> Result<()> {
    let main = hloc_common::rewrite::entry(module)?;
    for op in main.walk().into_iter().skip(1) {
        let needs_place = matches!(op.name(), op::LAUNCH | op::COPY | op::BRANCH | op::WHILE);
        if needs_place && op.result_count() > 0 && !op.has(keys::PLACES) {
            refuse!(op, "the results of {} have no place yet; run plan-scratch first", op.name());
        } else if !needs_place
            && !matches!(op.kind(), Kind::Constant(_) | Kind::Reshape | Kind::Return | Kind::Other(op::FAIL))
        {
            refuse!(op, "cannot generate code for {}", op.name());
        }
    }
    let unit = Unit::new(module).narrowed();
    unit.define_public("hloc_entry", &[Type::pointer(); 4], main.loc(), |b, arguments| {
        let success = b.int(0, Type::integer(32));
        let status = main.walk().iter().any(|op| op.name() == op::FAIL).then(|| b.stack(Element::I32, 1).address);
        status.into_iter().for_each(|status| b.store_raw(status, success));
        let arguments = &[arguments, status.as_slice()].concat();
        let entry = Entry { arguments, stack: RefCell::default() };
        for run in main.body().ops().chunks(OPS_PER_FUNCTION) {
            if run.len() < OPS_PER_FUNCTION || run.iter().any(|&op| touches_stack(op)) {
                run.iter().for_each(|&op| entry.emit(b, op));
                continue;
            }
            let name = unit.fresh_name("part");
            unit.define(&name, &vec![Type::pointer(); arguments.len()], Inlining::Never, main.loc(), |b, arguments| {
                let part = Entry { arguments, stack: RefCell::default() };
                run.iter().for_each(|&op| part.emit(b, op));
                None
            });
            b.call(&name, arguments, None);
        }
        Some(entry.status(b).unwrap_or(success))
    });
    main.erase();
    Ok(())
}

/// `None` for an input or a constant.
fn place_of(value: Value) -> Option<Place> {
    let value = value.base();
    let owner = value.defining_op().or_else(|| value.block()?.parent_op())?;
    if value.defining_op().is_none() && owner.name() == op::BRANCH {
        return place_of(owner.operand(value.index() + 1));
    }
    Place::from_attr(*owner.get(keys::PLACES)?.get(value.index())?)
}

fn touches_stack(op: Op) -> bool {
    let mut values = op.operands().into_iter().chain(op.results()).chain(op.captures());
    values.any(|value| matches!(place_of(value), Some(Place::Stack { .. })))
}

impl Entry<'_> {
    fn status(&self, b: &Code) -> Option<Value> {
        self.arguments.get(4).map(|&status| b.load_raw(status, Type::integer(32)))
    }

    fn listed(&self, b: &Code, list: usize, index: i64) -> Value {
        b.load_raw(b.advance(self.arguments[list], index, Type::pointer()), Type::pointer())
    }

    fn address(&self, b: &Code, place: Place) -> Value {
        match place {
            Place::Scratch { offset } => b.advance(self.arguments[2], offset, Type::integer(8)),
            Place::Output { index, offset } => b.advance(self.listed(b, 1, index), offset, Type::integer(8)),
            Place::Stack { slot, bytes } => *self.stack.borrow_mut().entry(slot).or_insert_with(|| {
                let address = b.stack(Element::I8, bytes).address;
                let alignment = (bytes.max(1) as u64).next_power_of_two().min(32);
                address.defining_op().expect("an alloca").set_attr("alignment", Attr::int(alignment as i64));
                address
            }),
        }
    }

    fn pointer(&self, b: &Code, value: Value) -> Pointer {
        let address = match (place_of(value), value.base().literal()) {
            (Some(place), _) => self.address(b, place),
            (None, Some(literal)) => b.table(literal).address,
            (None, None) => self.listed(b, 0, value.base().index() as i64),
        };
        Pointer { address, element: value.element() }
    }

    fn scalar(&self, b: &Code, value: Value) -> Value {
        b.load(self.pointer(b, value), 0, 1)
    }

    fn emit_block(&self, b: &Code, block: Block) -> Vec<Value> {
        block.ops().into_iter().for_each(|op| self.emit(b, op));
        Vec::new()
    }

    fn emit(&self, b: &Code, op: Op) {
        let b = &b.with_loc(op.loc());
        match op.kind() {
            Kind::Other(op::LAUNCH) => {
                let buffers = op.operands().into_iter().chain(op.results()).map(|value| self.pointer(b, value).address);
                let workspace = op.get(keys::WORKSPACE_PLACE).and_then(Place::from_attr);
                let workspace = workspace.map_or(self.arguments[2], |place| self.address(b, place));
                let callee = op.attr("callee").and_then(Attr::as_symbol).unwrap_or_default();
                let arguments: Vec<Value> = buffers.chain([workspace, self.arguments[3]]).collect::<Vec<_>>();
                // A size from data that is out of range must leave the results as they were.
                let writes_out =
                    op.results().into_iter().any(|result| matches!(place_of(result), Some(Place::Output { .. })));
                match self.status(b).filter(|_| writes_out && op.root().has(keys::SIGNATURE)) {
                    Some(status) => b.when(b.eq(status, 0), |b| _ = b.call(callee, &arguments, None)),
                    None => _ = b.call(callee, &arguments, None),
                }
            }
            Kind::Other(op::COPY) => self.copy(b, op.operand(0), op.result(0)),
            Kind::Other(op::FAIL) => {
                let status = b.int(op.attr("status").and_then(Attr::as_int).unwrap_or(-1), Type::integer(32));
                let earlier = self.status(b).expect("the program can fail");
                b.when(b.eq(earlier, 0), |b| b.store_raw(self.arguments[4], status));
            }
            Kind::While => {
                let condition = |b: &Code, _: &[Value]| {
                    self.emit_block(b, op.body());
                    let goes_on = self.scalar(b, op.body().returned()[0]);
                    // After a failure the values mean nothing, and might keep a loop going for ever.
                    self.status(b).map_or(goes_on, |status| b.and(goes_on, b.eq(status, 0)))
                };
                b.while_loop(&[], condition, |b, _| self.emit_block(b, op.loop_body()));
            }
            Kind::Other(op::BRANCH) => {
                let choice = self.scalar(b, op.operand(0));
                // True takes the first branch.
                let index =
                    if op.operand(0).element().is_bool() { b.zext(b.not(choice), Type::integer(32)) } else { choice };
                self.branch(b, index, &op.blocks(), 0);
            }
            _ => {}
        }
    }

    /// Chooses among `branches`, numbered from `first`. An index out of range takes the last.
    fn branch(&self, b: &Code, index: Value, branches: &[Block], first: usize) {
        if let [only] = branches {
            self.emit_block(b, *only);
            return;
        }
        let (low, high) = branches.split_at(branches.len() / 2);
        let choose = |b: &Code, branches: &[Block], first: usize| {
            self.branch(b, index, branches, first);
            Vec::new()
        };
        let is_low = b.icmp(crate::builder::IntTest::Ult, index, first + low.len());
        b.if_else(is_low, |b| choose(b, low, first), |b| choose(b, high, first + low.len()));
    }

    fn copy(&self, b: &Code, from: Value, to: Value) {
        let count = to.shape().count();
        if count == 0 || place_of(from) == place_of(to) {
            return;
        }
        let (source, target) = (self.pointer(b, from), self.pointer(b, to));
        if place_of(from).is_none() && matches!(place_of(to), Some(Place::Output { .. })) {
            // An aliased input may already be there.
            b.when(b.ne(source.address, target.address), |b| b.copy(target, source, count));
        } else {
            b.copy(target, source, count);
        }
    }
}
