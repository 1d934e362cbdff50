//! How much of each tensor the live results need: for each axis, its first so many positions.
//!
//! Needs go from users to producers. They start at the sizes of the results and at masks, and an op that is not
//! understood needs all of its operands.

use hloc_common::sizes::{at_most, exactly};
use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::ops::contraction::Contraction;
use hloc_dialects::ops::{Extent, Fate, Kind, Term, Window, other_axes};
use hloc_dialects::{keys, op};
use rustc_hash::FxHashMap;

use super::{filled, strided};

/// `None` is the whole axis.
pub type Need = Vec<Option<Extent>>;

/// After this many sweeps, the need of a carry that still grows is taken to be all of it.
const PATIENCE: usize = 3;

#[derive(Default)]
pub struct Needs {
    known: FxHashMap<Value, Need>,
    sweeps: usize,
    is_unsettled: bool,
}

pub fn union(x: &Option<Extent>, y: &Option<Extent>) -> Option<Extent> {
    Some(x.as_ref()?.union(y.as_ref()?))
}

impl Needs {
    /// Empty for a module without sizes.
    pub fn of(module: Op) -> Self {
        let mut needs = Self { is_unsettled: true, ..Self::default() };
        let Some(main) = module.function("main").filter(|_| super::has_sizes(module)) else { return needs };
        main.body().returned().into_iter().for_each(|result| needs.ask(result, vec![None; result.rank()]));
        while std::mem::take(&mut needs.is_unsettled) {
            needs.sweep(main.body());
            needs.sweeps += 1;
        }
        needs
    }

    pub fn along(&self, value: Value, axis: usize) -> Option<Extent> {
        self.known.get(&value)?[axis].clone()
    }

    pub fn is_partial(&self, value: Value) -> bool {
        self.known.get(&value).is_some_and(|need| need.iter().any(Option::is_some))
    }

    /// What all the results of an op, which have one rank, need together.
    pub fn of_results(&self, op: Op) -> Option<Need> {
        let needs = op.results().into_iter().filter_map(|result| self.known.get(&result).cloned());
        needs.reduce(|x, y| x.iter().zip(&y).map(|(x, y)| union(x, y)).collect())
    }

    fn ask(&mut self, value: Value, need: Need) {
        let capped = need
            .into_iter()
            .zip(value.dims())
            .map(|(need, size)| need.filter(|need| size > 1 && need.can_be_under(size)));
        let need: Need = capped.collect();
        let known = self.known.entry(value).or_insert_with(|| need.clone());
        known.iter_mut().zip(&need).for_each(|(known, need)| *known = union(known, need));
    }

    fn pass_on(&mut self, from: Value, to: Value) {
        self.known.get(&from).cloned().into_iter().for_each(|need| self.ask(to, need));
    }

    fn sweep(&mut self, block: Block) {
        for op in block.body_ops().into_iter().rev() {
            match op.kind() {
                Kind::While => self.sweep_loop(op),
                kind @ (Kind::If | Kind::Case | Kind::Kernel) => {
                    for inner in op.blocks() {
                        op.results()
                            .into_iter()
                            .zip(inner.returned())
                            .for_each(|(result, returned)| self.pass_on(result, returned));
                        self.sweep(inner);
                    }
                    if kind == Kind::Kernel {
                        op.body()
                            .arguments()
                            .into_iter()
                            .zip(op.operands())
                            .for_each(|(own, given)| self.pass_on(own, given));
                    } else {
                        self.ask(op.operand(0), Vec::new());
                    }
                }
                kind => self.visit(op, &kind),
            }
        }
    }

    fn sweep_loop(&mut self, op: Op) {
        self.ask(op.body().returned()[0], Vec::new());
        self.sweep(op.body());
        let gather = |needs: &mut Self, at: usize| {
            op.blocks().into_iter().for_each(|block| needs.pass_on(block.argument(at), op.result(at)))
        };
        for (at, returned) in op.loop_body().returned().into_iter().enumerate() {
            gather(self, at);
            self.pass_on(op.result(at), returned);
        }
        self.sweep(op.loop_body());
        for (at, carry) in op.results().into_iter().enumerate() {
            let before = self.known.get(&carry).cloned();
            gather(self, at);
            if before.as_ref() != self.known.get(&carry) {
                self.is_unsettled = true;
                let kept = |(old, new): (&Option<Extent>, &Option<Extent>)| new.clone().filter(|_| old == new);
                if let Some(before) = before.filter(|_| self.sweeps >= PATIENCE) {
                    self.ask(carry, before.iter().zip(&self.known[&carry]).map(kept).collect());
                }
            }
            self.pass_on(carry, op.operand(at));
        }
    }

    fn visit(&mut self, op: Op, kind: &Kind) {
        let is_uniform = op.results().iter().all(|result| result.rank() == op.result(0).rank());
        let need = match self.of_results(op) {
            None if op.is_pure() => return,
            need => need.filter(|_| is_uniform),
        };
        op.captures().into_iter().for_each(|captured| self.ask(captured, vec![None; captured.rank()]));
        let nest = [op::CONTRACT, op::NARROW_CONTRACT, op::TRANSFORM]
            .contains(&op.name())
            .then(|| Contraction::of(op))
            .flatten();
        let nest = nest.map(|nest| strided::limited(op, nest, self));
        for (index, operand) in op.operands().into_iter().enumerate() {
            let own = match (&nest, &need) {
                (Some(nest), _) => strided::reach(op, nest, index),
                (None, Some(need)) => (0..operand.rank()).map(|axis| of_operand(op, kind, need, index, axis)).collect(),
                (None, None) => vec![None; operand.rank()],
            };
            self.ask(operand, own);
        }
    }
}

/// The positions that the first `windows` reach.
fn under_windows(window: &Window, axis: usize, windows: &Extent) -> Extent {
    let span = (window.sizes[axis] - 1) * window.window_dilations[axis] + 1;
    windows
        .stepped(window.strides[axis], span - window.strides[axis] - window.padding[axis].0)
        .divided(window.base_dilations[axis])
}

/// From a start that is clamped to 0 and at most `start`.
fn from_start(start: Option<Term>, size: i64) -> Option<Extent> {
    Some(Extent::from(start?.stepped(1, size)).union(&Term::constant(size).into()))
}

/// The axis of a scatter's result that this axis of its updates covers from end to end.
pub fn covered_axis(op: Op, axis: usize) -> Option<usize> {
    let Kind::Scatter(scatter) = op.kind() else { return None };
    let (updates, result) = (op.operand(op.result_count() + 1).dims(), op.result(0).dims());
    let window = scatter.update_window_dims.iter().position(|&at| at == axis)?;
    Some(scatter.window_axes(result.len())[window]).filter(|&at| updates[axis] == result[at])
}

fn of_operand(op: Op, kind: &Kind, need: &Need, operand: usize, axis: usize) -> Option<Extent> {
    let (from, to) = (op.operand(operand).dims(), op.result(0).dims());
    match (kind, op.fate(kind, operand, axis)) {
        (Kind::Other(op::COMPACT), _) => {
            let at = op.axes_attr("axes")?.into_iter().position(|sized| sized == axis)?;
            Some(exactly(op.operand(1 + at))?.into())
        }
        (Kind::Select, _) if operand == 1 => match filled::live_part(op.operand(0)).filter(|part| part.0 == axis) {
            Some((_, live)) => need[axis].clone().filter(|need| need.is_within(&live)).or(Some(live)),
            None => need[axis].clone(),
        },
        (Kind::Scatter(_), _) if operand < op.result_count() => need[axis].clone(),
        (Kind::Scatter(scatter), _) => {
            let batch = other_axes(op.operand(op.result_count() + 1).rank(), &scatter.update_window_dims);
            if operand == op.result_count() {
                let own = batch
                    .get(axis - usize::from(axis > scatter.index_vector_dim))
                    .filter(|_| axis != scatter.index_vector_dim)?;
                return filled::scattered(op, *own).filter(|found| !found.1).map(|found| found.0);
            }
            covered_axis(op, axis).map_or_else(
                || filled::scattered(op, axis).filter(|found| found.1).map(|found| found.0),
                |at| need[at].clone(),
            )
        }
        (Kind::DynamicUpdateSlice, _) | (Kind::Barrier, _) if op.result_count() == 1 => need[axis].clone(),
        (_, Fate::Same(at)) => need[at].clone(),
        (Kind::Slice(slice), _) => {
            let taken = need[axis].clone().unwrap_or_else(|| Term::constant(to[axis]).into());
            Some(taken.stepped(slice.strides[axis], slice.starts[axis] + 1 - slice.strides[axis]))
        }
        (Kind::Pad(padding), _) => {
            Some(need[axis].as_ref()?.stepped(1, -padding.low[axis]).divided(padding.interior[axis] + 1))
        }
        (Kind::Concatenate { .. }, _) => Some(
            need[axis]
                .as_ref()?
                .stepped(1, -op.operands()[..operand].iter().map(|part| part.dims()[axis]).sum::<i64>()),
        ),
        (Kind::DynamicSlice { sizes }, _) => {
            let stated = op.get(keys::LIMITS).and_then(|limits| Extent::from_attr(limits[axis]));
            stated.or_else(|| from_start(at_most(op.operand(1 + axis), None), sizes[axis]))
        }
        (Kind::ReduceWindow(window), _) => Some(under_windows(window, axis, need[axis].as_ref()?)),
        (Kind::Convolution(conv), Fate::Moved(at)) => Some(under_windows(
            &conv.window,
            conv.dims.input_spatial.iter().position(|&it| it == axis)?,
            need[at].as_ref()?,
        )),
        (Kind::Gather(gather), _) if operand == 0 => match gather.start_index_map.iter().position(|&it| it == axis) {
            Some(at) => {
                from_start(at_most(op.operand(1), Some((gather.index_vector_dim, at as i64))), gather.slice_sizes[axis])
            }
            None => need[gather.offset_dims[gather.window_axes().into_iter().position(|it| it == axis)?]].clone(),
        },
        // The first axis of a run that is regrouped is needed as far as the first axis that it becomes.
        (Kind::Reshape, _) => {
            let after = |dims: &[i64], axis: usize| dims[axis..].iter().product::<i64>();
            let at = (0..to.len()).find(|&at| to[at] > 1 && after(&to, at) == after(&from, axis))?;
            Some(need[at].as_ref()?.stepped(after(&to, at + 1), 0).divided(after(&from, axis + 1).max(1)))
        }
        _ => None,
    }
}
