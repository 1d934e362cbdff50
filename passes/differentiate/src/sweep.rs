//! One forward or reverse sweep over one block.
//!
//! After the rewrites, each active op is either on Enzyme's allow-list or is a *hole*: an op with a local rule, such as
//! a loop. Enzyme gets the block without its holes. What a hole computes becomes one more argument, and what it reads
//! one more result:
//!
//! ```text
//! a = sin(x); b = hole(a); y = b * x     becomes     f(x, b) -> (a, y)
//! ```
//!
//! Enzyme's derivative of `f` is copied back, and each hole's rule connects the derivatives of its `a` and its `b`.
//! That makes no cycle, because `a` is computed before `b`. Enzyme's time grows faster than a function's size, so a
//! long block is cut into several such pieces.

use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::op::{ATTACH, FREEZE};
use hloc_dialects::ops::{Builder, pick};
use hloc_dialects::{Result, op, refuse};

use crate::activity::Activity;
use crate::engine::{Derivatives, Engine, Input};
use crate::enzyme::{Answer, allowed};
use crate::scope::also_return;
use crate::{Mode, control, custom, rewrites, rules, sums};

/// The most allowed ops in one piece.
const PIECE_OPS: usize = 128;
/// A rule may build ops that need rules in turn. Only a custom rule that uses itself goes on for this long.
const MOST_ROUNDS: usize = 32;

/// A run of active ops, and Enzyme's derivative of the allowed ones among them.
struct Piece {
    ops: Vec<Op>,
    answer: Answer,
}

impl Engine {
    /// Makes `block` also return the tangents of the results at `outputs`.
    pub fn forward(&mut self, block: Block, inputs: &[Input], outputs: &[usize]) -> Result<()> {
        let (activity, pieces) = self.ask(block, inputs, outputs, Mode::Forward)?;
        let mut tangents = Derivatives::default();
        tangents.known.extend(inputs.iter().filter_map(|&(input, tangent)| Some((input, tangent?))));
        for Piece { ops, mut answer } in pieces {
            let end = Builder::after(ops[ops.len() - 1]);
            let mut outputs = Vec::new();
            for op in ops {
                if answer.covers(op) {
                    let b = Builder::before(op);
                    for operand in op.operands() {
                        answer.seed(&b, operand, || tangents.get_or_zeros(&b, operand));
                    }
                    outputs.push(op.result(0));
                    continue;
                }
                let b = Builder::before(op);
                tangents.known.extend(outputs.drain(..).filter_map(|x| Some((x, answer.derivative(&b, x)?))));
                self.apply_rule(&b, op, &activity, &mut tangents, Mode::Forward)?;
            }
            tangents.known.extend(outputs.into_iter().filter_map(|x| Some((x, answer.derivative(&end, x)?))));
            tangents.adds.extend(answer.take_adds());
        }
        let b = Builder::before(block.terminator());
        let results = pick(&block.returned(), outputs).into_iter().map(|output| tangents.get_or_zeros(&b, output));
        also_return(block, &results.collect::<Vec<_>>());
        finish(block, tangents);
        Ok(())
    }

    /// Makes `block` also return the cotangents of `inputs`. `seeds` pairs positions of results with their cotangents.
    pub fn reverse(&mut self, block: Block, inputs: &[Input], seeds: &[(usize, Value)]) -> Result<()> {
        let outputs: Vec<usize> = seeds.iter().map(|&(position, _)| position).collect();
        let (activity, pieces) = self.ask(block, inputs, &outputs, Mode::Reverse)?;
        let (end, returned) = (Builder::before(block.terminator()), block.returned());
        let mut cotangents = Derivatives::default();
        cotangents.known.extend(inputs.iter().filter_map(|&(input, sum)| Some((input, sum?))));
        for &(position, seed) in seeds.iter().filter(|&&(position, _)| activity.has(returned[position])) {
            cotangents.add(&end, returned[position], seed);
        }
        let shared = rewrites::shared_by_branches(block, &activity);
        for Piece { ops, mut answer } in pieces.into_iter().rev() {
            answer.keep_zeros_through(&shared);
            let collect = |answer: &mut Answer, cotangents: &mut Derivatives, b: &Builder, values: Vec<Value>| {
                answer.copy_ready_ops(b);
                for value in values {
                    let term = answer.derivative(b, value);
                    cotangents.adds.extend(answer.take_adds());
                    term.into_iter().for_each(|term| cotangents.add(b, value, term));
                }
            };
            for &op in ops.iter().rev() {
                let b = end.with_loc(op.loc());
                if answer.covers(op) {
                    answer.seed(&b, op.result(0), || cotangents.take_or_zeros(&b, op.result(0)));
                } else {
                    collect(&mut answer, &mut cotangents, &b, op.results());
                    self.apply_rule(&b, op, &activity, &mut cotangents, Mode::Reverse)?;
                }
            }
            let rest = answer.remaining_inputs();
            collect(&mut answer, &mut cotangents, &end.with_loc(ops[0].loc()), rest);
        }
        also_return(block, &inputs.iter().map(|&(input, _)| cotangents.get_or_zeros(&end, input)).collect::<Vec<_>>());
        finish(block, cotangents);
        Ok(())
    }

    fn apply_rule(
        &mut self,
        b: &Builder,
        op: Op,
        activity: &Activity,
        found: &mut Derivatives,
        mode: Mode,
    ) -> Result<()> {
        match (op.name(), mode) {
            _ if op.is_control() => control::differentiate(self, b, op, activity, found, mode)?,
            (op::CUSTOM, _) => custom::differentiate(self, b, op, activity, found, mode)?,
            (_, Mode::Forward) => rules::linear::push_forward(b, op, found),
            (_, Mode::Reverse) => rules::linear::pull_back(b, op, activity, found),
        }
        Ok(())
    }

    /// Rewrites the block, cuts it into pieces, and has Enzyme differentiate them.
    fn ask(&mut self, block: Block, inputs: &[Input], outputs: &[usize], mode: Mode) -> Result<(Activity, Vec<Piece>)> {
        let inputs: Vec<Value> = inputs.iter().map(|&(input, _)| input).collect();
        crate::activity::refuse_quantization(block, &inputs, &pick(&block.returned(), outputs))?;
        let activity = self.prepare(block, || Activity::of(block, &inputs, &pick(&block.returned(), outputs)), mode)?;
        let mut runs: Vec<(Vec<Op>, Vec<Op>)> = Vec::new();
        for op in block.body_ops().into_iter().filter(|&op| activity.has_op(op)) {
            if runs.last().is_none_or(|(_, allowed)| allowed.len() == PIECE_OPS) {
                runs.push(Default::default());
            }
            let (all, allowed) = runs.last_mut().expect("pushed above");
            all.push(op);
            allowed.extend(allowed::is_allowed(op, mode).then_some(op));
        }
        let (runs, allowed): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        let answers = self.enzyme.differentiate(allowed, &activity, mode)?;
        Ok((activity, runs.into_iter().zip(answers).map(|(ops, answer)| Piece { ops, answer }).collect()))
    }

    /// Rewrites until every active op is allowed or is a hole.
    fn prepare(&mut self, block: Block, analyze: impl Fn() -> Activity, mode: Mode) -> Result<Activity> {
        let mut activity = analyze();
        if rewrites::freeze_shifts(block, &activity) {
            activity = analyze();
        }
        if mode == Mode::Reverse && rewrites::guard_selects(block, &activity) {
            activity = analyze();
        }
        for round in 0.. {
            let mut changed = None;
            // Users come first, so that a rule can still see how its operands were made.
            for op in block.body_ops().into_iter().rev().filter(|&op| activity.has_op(op)) {
                let rewritten = match op.name() {
                    _ if op.is_control() => mode == Mode::Reverse && control::add_checkpoints(op, self.checkpoint),
                    // The bits of a float are dealt with where they become a float again.
                    _ if !op.results().into_iter().any(Value::is_inexact) => false,
                    op::CUSTOM => custom::prepare(self, op, &activity, mode)?,
                    _ if allowed::is_allowed(op, mode) || rules::linear::is_hole(op, &activity) => false,
                    _ => rules::apply(op, &activity).map(|()| true)?,
                };
                changed = changed.or(rewritten.then_some(op));
            }
            match changed {
                None => break,
                Some(op) if round == MOST_ROUNDS => refuse!(op, "the derivative rule here uses itself without end"),
                Some(_) => activity = analyze(),
            }
        }
        Ok(activity)
    }
}

fn finish(block: Block, found: Derivatives) {
    for (op, results) in found.replaced {
        op.replace_with(&results);
    }
    for op in block.body_ops().into_iter().filter(|op| matches!(op.name(), FREEZE | ATTACH)) {
        op.replace_with(&[op.operand(0)]);
    }
    sums::arrange(&found.adds);
}
