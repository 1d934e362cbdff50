//! The fast way to the nonzeros: scalar code for each kind of stage, run with one stage in each lane of a vector.
//!
//! Stages are found in the graph of single elements, so it does not matter whether the program wrote them with
//! `vmap`, a loop or slices of a grid. A program that has none is one stage with one instance.

mod elimination;
mod expressions;
mod grouping;
mod program;
mod trace;

use grouping::{Sum, Target};
use hloc_common::dead::{Liveness, prune};
use hloc_dialects::ir::{Element, Literal, Op, Shape, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::stages::{Input, Stages};
use hloc_dialects::ops::{Builder, pick};
use program::Program;
use rustc_hash::FxHashSet;
use trace::{Graph, Trace};

use super::Linear;
use super::pattern::Blocks;

/// Up to this many steps, scalar code is always taken: it compiles quickly, and sweeps would be short.
const FEW_STEPS: usize = 20_000;
/// More than this would take too long to compile.
const MOST_STEPS: usize = 150_000;

pub struct Plan {
    /// Its results are the blocks, and then `values`.
    stages: Stages,
    operands: Vec<Value>,
    /// What the stages compute in place of tensor ops.
    values: Vec<Value>,
}

/// `None` where the program does not suit, or `sweeps` over whole tensors would be faster.
pub fn plan(
    linear: &Linear,
    wanted: &[usize],
    blocks: &Blocks,
    (machine, sweeps): (&MachineModel, usize),
) -> Option<Plan> {
    let (returned, element) = (linear.scope.block.returned(), linear.seeds()[0].element());
    let is_uniform = linear.seeds().iter().chain(&returned[linear.value_count..]).all(|x| x.element() == element);
    (is_uniform && matches!(element, Element::F32 | Element::F64) && linear.scope.holder.is_pure()).then_some(())?;
    let Trace { mut graph, values: candidates, derivatives } = trace::trace(linear, wanted, element)?;

    let (uses, mut roots) = (graph.uses(derivatives.iter().flatten().copied()), Vec::new());
    let mut values = Vec::new();
    for (value, cells) in candidates {
        let result = blocks.patterns.len() + values.len();
        let nodes: Vec<u32> = cells.iter().map(|&cell| graph.node_of(cell, element)).collect();
        if let Some(terms) = nodes.first().and_then(|&root| graph.terms(value, root)) {
            roots.push(Sum::of(Target::Value { result, position: 0 }, &terms));
        } else if is_shared(&graph, &uses, &nodes) {
            roots.extend(
                nodes.iter().enumerate().map(|(position, &node)| Sum::of(Target::Value { result, position }, &[node])),
            );
        } else {
            continue;
        }
        values.push(value);
    }
    let lanes = machine.lanes(element) as usize;
    let grouping = grouping::group(&mut graph, &derivatives, &roots, lanes)?;
    values.retain(|_| grouping.has_values);

    let locate = |derivative: usize, seed: u32| match linear.is_transposed() {
        true => blocks.find(seed.into(), derivative as i64),
        false => blocks.find(derivative as i64, seed.into()),
    };
    let mut constants: Vec<Vec<f64>> = blocks.patterns.iter().map(|pattern| vec![0.0; pattern.rows.len()]).collect();
    let (mut stages, mut sources, mut steps, mut work) = (Vec::new(), Vec::new(), 0, 0);
    for class in &grouping.classes {
        let (mut stage, fixed) = Program::write(&graph, class, element, machine.has_fma, &locate)?;
        for (number, write) in fixed {
            write
                .positions
                .iter()
                .filter(|&&at| at >= 0)
                .for_each(|&at| constants[write.result][at as usize] += number);
        }
        for input in &mut stage.inputs {
            let Input::Read { operand, .. } = input else { continue };
            sources.extend((!sources.contains(operand)).then_some(*operand));
            *operand = sources.iter().position(|source| source == operand)?;
        }
        tracing::debug!(
            "{} stages of {} steps give {} results each",
            stage.instances,
            stage.steps.len(),
            stage.writes.len()
        );
        steps += stage.steps.len() + stage.writes.len();
        work += stage.steps.len() * stage.instances.div_ceil(lanes);
        (steps <= MOST_STEPS).then_some(())?;
        stages.extend((!stage.writes.is_empty()).then_some(stage));
    }
    let one_sweep = (0..uses.len()).filter(|&node| uses[node] > 0 && graph.is_linear(node as u32)).count() / lanes;
    (steps <= FEW_STEPS || work <= sweeps * one_sweep).then_some(())?;

    let block = |numbers: &Vec<f64>| Literal::from_floats(&Shape::new(&[numbers.len() as i64], element), numbers);
    let initial = constants.iter().map(block).chain(values.iter().map(|value| Literal::splat(&value.shape(), 0.0)));
    Some(Plan {
        stages: Stages { stages, initial: initial.collect() },
        operands: pick(&graph.sources, &sources),
        values,
    })
}

/// Whether the derivatives need most of the ops that give a result. If not, tensor ops compute it faster.
fn is_shared(graph: &Graph, uses: &[u8], nodes: &[u32]) -> bool {
    let own = graph.uses(nodes.iter().copied());
    let ops = (0..own.len()).filter(|&node| own[node] > 0 && !graph.nodes[node].operands().is_empty());
    let (shared, alone): (Vec<usize>, Vec<usize>) = ops.partition(|&node| uses[node] > 0);
    shared.len() > alone.len()
}

impl Plan {
    /// The function's results, and the blocks. What the stages do not read of the linearised program is dead afterwards.
    pub fn build(self, b: &Builder, linear: Linear) -> [Vec<Value>; 2] {
        let (block, end) = (linear.scope.block, linear.scope.block.terminator());
        // Pruning first leaves no loop that seems to need more than it does.
        end.set_operands(&[&end.operands()[..linear.value_count], &self.values, &self.operands].concat());
        let kept = end.operand_count() - self.operands.len();
        prune(block);
        let (values, operands) = (end.operands()[linear.value_count..kept].to_vec(), end.operands().split_off(kept));
        let mut blocks = self.stages.build(&Builder::before(end).with_loc(b.loc), &operands);
        let stages = blocks[0].defining_op().expect("an op's result");
        // Their users go behind the stages, unless the stages read what those compute.
        let needed = Liveness::of(block, &operands);
        let mut moved = FxHashSet::default();
        let is_read = |op: Op| op.results().into_iter().any(|result| needed.has(result));
        for op in block.body_ops().into_iter().filter(|&op| op != stages) {
            let is_user = op.inputs().iter().any(|input| values.contains(input) || moved.contains(input));
            if is_user && !is_read(op) {
                op.move_before(end);
                moved.extend(op.results());
            }
        }
        for (old, new) in values.iter().zip(blocks.split_off(blocks.len() - values.len())) {
            old.replace_uses_if(new, |at| at.op.ancestor_in(block).is_some_and(|op| stages.is_before(op)));
        }
        end.set_operands(&[&end.operands()[..linear.value_count], &blocks].concat());
        prune(block);
        let zeros = linear.seeds().into_iter().map(|seed| b.zeros(seed));
        let mut values = linear.scope.splice(b, &linear.given.iter().copied().chain(zeros).collect::<Vec<_>>());
        let blocks = values.split_off(linear.value_count);
        [values, blocks]
    }
}
