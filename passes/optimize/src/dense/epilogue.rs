//! `fuse-epilogues`: moves the elementwise ops and the transposes that follow a contraction into it, so that they
//! run on each strip of sums while it is still in the first-level cache.
//!
//! ```mlir
//! %z = "hloc.contract"(%x, %w) ({ identity })
//! %y = stablehlo.maximum (stablehlo.add %z, (stablehlo.broadcast_in_dim %bias)), %zero
//! // becomes
//! %y = "hloc.contract"(%x, %w, %bias) ({ maximum(%sum, 0) }) {addend}
//! ```
//!
//! The followers are taken in program order, and the longest run is kept that leaves one value for the rest of the
//! program, or two after a few cheap ops (a layer's output before and after its activation). What a gradient keeps of
//! a long activation is left to loop fusion, which can recompute it instead.

use hloc_common::dead::erase_if_dead;
use hloc_dialects::Result;
use hloc_dialects::ir::{Attr, Element, Mapping, Op, Shape, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::contraction::*;
use hloc_dialects::ops::{BinaryOp, Builder, Kind, types_of};
use rustc_hash::FxHashMap;

use super::plan::{Planner, Problem};
use super::{is_reused, view};
use crate::regions::ops_outside_kernels;

const MOST_OPS: usize = 48;
const MOST_OPS_WITH_TWO_RESULTS: usize = 3;
/// How many levels of single-use ops in front of a side operand are computed in the epilogue too.
const MOST_SIDE_LEVELS: usize = 2;

pub fn run(module: Op) -> Result<()> {
    let mut planner = Planner::new(MachineModel::of(module));
    for op in
        ops_outside_kernels(module).into_iter().filter(|op| op.name() == CONTRACT && op.attr("schedule").is_none())
    {
        let is_bare = op.operand_count() == 2 && op.result_count() == 1 && op.body().ops().len() == 1;
        if let Some(contraction) = Contraction::of(op).filter(|_| is_bare) {
            fuse(op, contraction, &mut planner);
        }
    }
    Ok(())
}

/// What the epilogue knows of a value at one point of the kept axes.
#[derive(Clone)]
enum Term {
    Sum,
    /// An element of a tensor from outside, found through this buffer's strides.
    Input(Value, usize),
    Splat(Value),
    Apply(Op, Vec<usize>),
}

#[derive(Clone)]
struct Epilogue {
    /// Its buffers are the two factors, then the layouts that `terms` and `members` refer to.
    contraction: Contraction,
    terms: Vec<Term>,
    /// The values that depend on the sum, in order, each with its term and its layout.
    members: Vec<(Value, usize, usize)>,
    /// The ops that define them.
    ops: Vec<Op>,
}

fn fuse(op: Op, contraction: Contraction, planner: &mut Planner) {
    let element = op.result(0).element();
    let reused = [LHS, RHS].map(|side| is_reused(op.operand(side), op));
    // What a loop of its own would take, over sums that are in cache or not.
    let shape = op.result(0).shape();
    let apart =
        if shape.bytes() > planner.target.l2_bytes { shape.bytes() as f64 / 4.0 } else { shape.count() as f64 / 2.0 };
    let mut cycles = |epilogue: &Epilogue| {
        let contraction = epilogue.contraction.select(&epilogue.buffers());
        planner.plan(Problem { contraction, element, reused }).map_or(f64::MAX, |plan| plan.cycles)
    };
    let members = vec![(op.result(0), 0, 2)];
    let mut runs = vec![Epilogue { contraction, terms: vec![Term::Sum], members, ops: vec![op] }];
    let mut passed_over = vec![];
    while let Some(last) = runs.last().filter(|last| last.ops.len() < MOST_OPS) {
        let Some(next) = last.first_user(&passed_over) else { break };
        match last.with(next) {
            Some(longer) => runs.push(longer),
            None => passed_over.push(next),
        }
    }
    if runs.len() > 1 {
        let bare = cycles(&runs[0]) * 1.01;
        let limit = |run: &Epilogue| if run.saves_no_loop() { bare } else { bare + apart };
        let chosen = runs[1..].iter().rev().find(|run| run.is_complete() && cycles(run) <= limit(run));
        chosen.inspect(|epilogue| epilogue.build());
    }
}

impl Epilogue {
    fn member(&self, value: Value) -> Option<(usize, usize)> {
        self.members.iter().find(|member| member.0 == value).map(|&(_, term, layout)| (term, layout))
    }

    /// The earliest op outside that uses a member, or holds an op that does.
    fn first_user(&self, except: &[Op]) -> Option<Op> {
        let block = self.ops[0].parent_block()?;
        let users = self.members.iter().flat_map(|member| member.0.uses()).filter_map(|at| at.op.ancestor_in(block));
        let outside = users.filter(|user| !self.ops.contains(user) && !except.contains(user));
        outside.reduce(|first, other| if other.is_before(first) { other } else { first })
    }

    fn results(&self) -> Vec<(Value, usize, usize)> {
        let escapes = |value: Value| value.uses().iter().any(|at| !self.ops.contains(&at.op));
        self.members.iter().copied().filter(|member| escapes(member.0)).collect()
    }

    /// Whether it only moves whole rows, for elementwise ops, which would read them where they are.
    fn saves_no_loop(&self) -> bool {
        let inner =
            |layout: usize| self.contraction.axes.iter().position(|axis| axis.size > 1 && axis.strides[layout] == 1);
        let is_read_by_loops = |value: Value| value.uses().iter().all(|at| at.op.kind().is_elementwise());
        let is_free = |(value, _, layout): (Value, usize, usize)| inner(layout) == inner(2) && is_read_by_loops(value);
        self.terms.len() == 1 && self.results().into_iter().all(is_free)
    }

    fn inputs(&self) -> Vec<(usize, Value, usize)> {
        let input = |(index, term): (usize, &Term)| match *term {
            Term::Input(value, layout) => Some((index, value, layout)),
            _ => None,
        };
        self.terms.iter().enumerate().filter_map(input).collect()
    }

    fn buffers(&self) -> Vec<usize> {
        let inputs = self.inputs().into_iter().map(|input| input.2);
        [LHS, RHS].into_iter().chain(inputs).chain(self.results().into_iter().map(|result| result.2)).collect()
    }

    /// Where the fused op goes: as late as its last op, but before anything that needs it.
    fn anchor(&self) -> Op {
        let last = self.ops[self.ops.len() - 1];
        self.first_user(&[]).filter(|user| user.is_before(last)).unwrap_or(last)
    }

    fn is_complete(&self) -> bool {
        let (anchor, results) = (self.anchor(), self.results());
        let neighbour = |value: Value| value.defining_op().filter(|op| op.parent_block() == anchor.parent_block());
        let ready = self.inputs().into_iter().all(|input| neighbour(input.1).is_none_or(|op| op.is_before(anchor)));
        let few = match results[..] {
            [_] => true,
            // A reduction computes what it reads as it goes, and stores nothing.
            [_, second] if second.0.uses().iter().all(|at| matches!(at.op.kind(), Kind::Reduce { .. })) => false,
            [first, second] => first.1 != second.1 && self.ops.len() <= 1 + MOST_OPS_WITH_TWO_RESULTS,
            _ => false,
        };
        let sums_integers = self.members[0].0.element().is_integer();
        let suits = |element: Element| element.is_float() || sums_integers && element.is_integer();
        ready && few && results.iter().all(|result| suits(result.0.element()))
    }

    /// This epilogue followed by `op`, if that can be part of one.
    fn with(&self, op: Op) -> Option<Self> {
        let (term, layout) = op.operands().into_iter().find_map(|operand| self.member(operand))?;
        let mut longer = self.clone();
        let (term, layout) = match view::of_destination(op) {
            Some(view) => (term, longer.redirected(layout, &view)?),
            None => (longer.apply(op, layout, 0)?, layout),
        };
        longer.members.push((op.result(0), term, layout));
        longer.ops.push(op);
        Some(longer)
    }

    fn redirected(&mut self, layout: usize, view: &view::View) -> Option<usize> {
        let copy = self.contraction.offsets.len();
        self.contraction =
            view.redirect(&self.contraction.select(&(0..copy).chain([layout]).collect::<Vec<_>>()), copy)?;
        Some(copy)
    }

    fn push(&mut self, term: Term) -> usize {
        self.terms.push(term);
        self.terms.len() - 1
    }

    fn apply(&mut self, op: Op, layout: usize, level: usize) -> Option<usize> {
        let same_shape = |operand: &Value| operand.dims() == op.result(0).dims();
        // A mask stays outside, where it tells how much of the product is needed.
        if !op.kind().is_elementwise() || !op.operands().iter().all(same_shape) || crate::sizes::filled::is_mask(op) {
            return None;
        }
        let operands =
            op.operands().into_iter().map(|operand| self.term(operand, layout, level)).collect::<Option<_>>()?;
        Some(self.push(Term::Apply(op, operands)))
    }

    /// The term for an operand whose elements are needed in the order of `layout`.
    fn term(&mut self, value: Value, layout: usize, level: usize) -> Option<usize> {
        if let Some((term, own)) = self.member(value) {
            let agree =
                self.contraction.axes.iter().all(|axis| axis.size == 1 || axis.strides[own] == axis.strides[layout]);
            return (agree && self.contraction.offsets[own] == self.contraction.offsets[layout]).then_some(term);
        }
        if value.literal().is_some_and(|literal| literal.is_splat()) {
            return Some(self.push(Term::Splat(value)));
        }
        let Some(op) = value.defining_op() else { return Some(self.push(Term::Input(value, layout))) };
        if let Some(source_layout) = view::of_source(op).and_then(|view| self.redirected(layout, &view)) {
            return self.term(op.operand(0), source_layout, level);
        }
        // Loop fusion would compute such a value on the fly; reading it from memory would add a pass, not save one.
        let is_full_size = self.contraction.axes.iter().all(|axis| axis.size == 1 || axis.strides[layout] != 0);
        let is_near = op.parent_block() == self.ops[0].parent_block();
        let is_transient = is_full_size && is_near && (value.sole_user().is_some() || value.element() == Element::I1);
        match op.kind() {
            kind if is_transient && kind.is_elementwise() => {
                (level < MOST_SIDE_LEVELS).then(|| self.apply(op, layout, level + 1))?
            }
            Kind::Iota { .. } => None,
            Kind::Pad(_) | Kind::Concatenate { .. } | Kind::Gather(_) | Kind::Broadcast { .. } if is_transient => None,
            _ => Some(self.push(Term::Input(value, layout))),
        }
    }

    /// The input that is only added to the sum, before anything else looks at it, and the term of that addition.
    fn addend(&self) -> Option<(usize, usize)> {
        let mut users = self.terms.iter().enumerate().filter_map(|(index, term)| match term {
            Term::Apply(op, operands) if operands.contains(&0) => Some((index, op, operands)),
            _ => None,
        });
        let (addition, op, operands) = users.next()?;
        let alone = users.next().is_none() && self.results().iter().all(|result| result.1 != 0);
        let input = operands.iter().copied().find(|&term| matches!(self.terms[term], Term::Input(..)))?;
        (alone && op.kind() == Kind::Binary(BinaryOp::Add)).then_some((input, addition))
    }

    fn build(&self) {
        let root = self.ops[0];
        let b = Builder::before(self.anchor()).with_loc(root.loc());
        let (results, addend) = (self.results(), self.addend());
        let mut inputs = self.inputs();
        inputs.sort_by_key(|input| addend.is_none_or(|(term, _)| term != input.0));
        let in_region = &inputs[usize::from(addend.is_some())..];

        let scalar = |value: Value| Shape::scalar(value.element()).ty();
        let arguments = [root.result(0)].into_iter().chain(in_region.iter().map(|input| input.1));
        let region = b.region(&arguments.map(scalar).collect::<Vec<_>>(), |b, arguments| {
            let terms =
                [addend.map_or(0, |(_, addition)| addition)].into_iter().chain(in_region.iter().map(|input| input.0));
            let mut values: FxHashMap<usize, Value> = terms.zip(arguments.iter().copied()).collect();
            for (index, term) in self.terms.iter().enumerate() {
                let value = match term {
                    Term::Splat(splat) => b.constant(splat.literal().expect("a splat is a constant").reshaped(&[])),
                    Term::Apply(op, operands) if !values.contains_key(&index) => {
                        let operands: Vec<Value> = operands.iter().map(|operand| values[operand]).collect();
                        b.with_loc(op.loc()).recreate(*op, &operands, &[scalar(op.result(0))]).result(0)
                    }
                    _ => continue,
                };
                values.insert(index, value);
            }
            results.iter().map(|result| values[&result.1]).collect()
        });

        let layouts = inputs.iter().map(|input| input.2).chain(results.iter().map(|result| result.2));
        let mut attrs = self.contraction.select(&[LHS, RHS].into_iter().chain(layouts).collect::<Vec<_>>()).attrs();
        attrs.extend(addend.map(|_| ("addend", Attr::unit())));
        let operands: Vec<Value> = root.operands().into_iter().chain(inputs.iter().map(|input| input.1)).collect();
        let replaced: Vec<Value> = results.iter().map(|result| result.0).collect();
        let fused = b.op(CONTRACT, &operands, &types_of(&replaced), &attrs, &[region]);

        let mapping: Mapping = replaced.into_iter().zip(fused.results()).collect();
        mapping.iter().for_each(|(old, &new)| old.replace_uses_with(new));
        let feeders: Vec<Value> = self.ops.iter().flat_map(|op| op.operands()).collect();
        self.ops.iter().rev().for_each(|op| op.erase());
        feeders.into_iter().for_each(erase_if_dead);
    }
}
