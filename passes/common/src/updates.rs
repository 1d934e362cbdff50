//! Keeps conditional updates in loops to the window that they touch.
//!
//! ```text
//! select(c, update(h, u, i), h)   ->  update(h, select(c, u, h[i]), i)
//! ```
//!
//! Where something else reads the updated array, the update stays, and is undone afterwards wherever `c` is false.

use std::iter::successors;

use hloc_dialects::ir::{Op, Shape, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{BinaryOp, Builder, Gather, Kind};

/// An array must be this large, and this many times as large as its windows together.
const LEAST_ELEMENTS: i64 = 64;
const LEAST_RATIO: i64 = 4;

/// A `dynamic_update_slice`, or a scatter into one array.
#[derive(Clone, Copy)]
pub struct Update(pub Op);

impl Update {
    pub fn of(value: Value) -> Option<Self> {
        let scatter = value.made_by(op::SCATTER).filter(|op| op.result_count() == 1);
        let update = Self(scatter.or(value.made_by(op::DYNAMIC_UPDATE_SLICE))?);
        let is_plain = |x: Value| x.element() == value.element() && x.shape().is_static() && x.shape().count() > 0;
        (is_plain(update.target()) && is_plain(update.values())).then_some(update)
    }

    fn is_scatter(self) -> bool {
        self.0.name() == op::SCATTER
    }

    pub fn target(self) -> Value {
        self.0.operand(0)
    }

    pub fn values(self) -> Value {
        self.0.operand(1 + usize::from(self.is_scatter()))
    }

    pub fn overwrites(self) -> bool {
        !self.is_scatter() || self.0.body().returned() == [self.0.body().argument(1)]
    }

    pub fn adds(self) -> bool {
        self.is_scatter() && self.0.body().as_combiner() == Some(BinaryOp::Add)
    }

    /// What `x` holds where the values go. It is arbitrary for a window that is dropped.
    pub fn read(self, b: &Builder, x: Value) -> Value {
        let dims = self.values().dims();
        read_through(b, x, &dims, &|x| self.read_stored(b, x, &dims))
    }

    fn read_stored(self, b: &Builder, x: Value, dims: &[i64]) -> Value {
        let Kind::Scatter(scatter) = self.0.kind() else { return b.dynamic_slice(x, &self.0.operands()[2..], dims) };
        let gather = Gather {
            slice_sizes: scatter.window_sizes(x.rank(), dims),
            offset_dims: scatter.update_window_dims,
            collapsed_slice_dims: scatter.inserted_window_dims,
            operand_batching_dims: scatter.input_batching_dims,
            start_indices_batching_dims: scatter.scatter_indices_batching_dims,
            start_index_map: scatter.scatter_dims_to_operand_dims,
            index_vector_dim: scatter.index_vector_dim,
        };
        b.gather(x, self.0.operand(1), gather)
    }

    /// The same op on another target and other values.
    pub fn apply(self, b: &Builder, target: Value, values: Value) -> Value {
        let mut operands = self.0.operands();
        (operands[0], operands[1 + usize::from(self.is_scatter())]) = (target, values);
        b.recreate(self.0, &operands, &[target.ty()]).result(0)
    }

    /// Overwrites the same places.
    pub fn write(self, b: &Builder, target: Value, values: Value) -> Value {
        let Kind::Scatter(scatter) = self.0.kind() else { return self.apply(b, target, values) };
        let overwrite = b.region(&[Shape::scalar(target.element()).ty(); 2], |_, x| vec![x[1]]);
        b.scatter(&[target], self.0.operand(1), &[values], scatter, overwrite)[0]
    }
}

/// The select that makes `x`, if one of its sides is zero.
pub fn as_masked(x: Value) -> Option<Op> {
    x.made_by(op::SELECT).filter(|select| (1..3).any(|at| select.operand(at).is_zero()))
}

/// The part of `x`, of these dimensions, that `read` takes. It looks behind splats and masks.
pub fn read_through(b: &Builder, x: Value, dims: &[i64], read: &dyn Fn(Value) -> Value) -> Value {
    let source = x.made_by(op::BROADCAST_IN_DIM).map_or(x, |broadcast| broadcast.operand(0));
    if let Some(literal) = x.splat() {
        b.constant(literal.reshaped(dims))
    } else if source.shape().count() == 1 {
        b.broadcast_to(b.reshape(source, &[]), dims)
    } else if let Some(select) = as_masked(x) {
        let [condition, yes, no] = [0, 1, 2].map(|at| read_through(b, select.operand(at), dims, read));
        b.select(condition, yes, no)
    } else {
        read(x)
    }
}

/// `value`, the array that it updates, and so on.
pub fn versions(value: Value) -> Vec<Value> {
    successors(Some(value), |&x| Some(Update::of(x)?.target())).collect()
}

/// The updates that lead from `root` to `value`, last first.
pub fn updates_since(root: Value, value: Value) -> Vec<Update> {
    versions(value).into_iter().take_while(|&x| x != root).filter_map(Update::of).collect()
}

/// Whether `op` repeats, and works on an array of which `updates` touch little.
pub fn pays_in_place(op: Op, updates: &[Update]) -> bool {
    let touched: i64 = updates.iter().map(|update| update.values().shape().count()).sum();
    let shape = op.result(0).shape();
    shape.is_static()
        && shape.count() >= LEAST_ELEMENTS.max(touched * LEAST_RATIO)
        && successors(op.parent(), |outer| outer.parent()).any(|outer| outer.name() == op::WHILE)
}

/// One side of a select.
#[derive(Clone, Copy)]
struct Side {
    condition: Value,
    /// The number of the select's operand.
    operand: usize,
}

impl Side {
    fn choose(self, b: &Builder, condition: Value, taken: Value, otherwise: Value) -> Value {
        if self.operand == 1 { b.select(condition, taken, otherwise) } else { b.select(condition, otherwise, taken) }
    }

    /// Applies an update to `target` where this side is taken.
    fn guarded(self, b: &Builder, update: Update, target: Value) -> Value {
        let (values, condition) = (update.values(), update.read(b, self.condition));
        let idle = if update.overwrites() { update.read(b, target) } else { b.like(values, -0.0) };
        update.apply(b, target, self.choose(b, condition, values, idle))
    }

    /// What `updates`, last first, give where this side is taken, and `root` elsewhere.
    fn merged(self, b: &Builder, updates: &[Update], root: Value) -> Value {
        let is_private = |update: &&Update| can_guard(**update) && update.0.result(0).uses().len() == 1;
        let (private, shared) = updates.split_at(updates.iter().take_while(is_private).count());
        let undo = |array: Value, &update: &Update| {
            let old = update.read(&Builder::before(update.0), update.target());
            update.write(b, array, self.choose(b, update.read(b, self.condition), update.read(b, array), old))
        };
        let start = shared.iter().fold(shared.first().map_or(root, |update| update.0.result(0)), undo);
        private.iter().rev().fold(start, |array, &update| self.guarded(b, update, array))
    }

    /// Moves the choice into the loop or the branches that update `old`.
    fn inside_control(self, b: &Builder, select: Op) -> Option<Value> {
        let (new, old) = (select.operand(self.operand), select.operand(3 - self.operand));
        let control = new.defining_op().filter(|op| op.is_control() && op.parent_block() == Some(b.block()))?;
        let (blocks, root) = match control.name() {
            op::WHILE => (vec![control.loop_body()], control.loop_body().argument(new.index())),
            _ => (control.blocks(), old),
        };
        let ends: Vec<Value> = blocks.iter().map(|block| block.returned()[new.index()]).collect();
        // A loop that reads what it has written would go another way.
        let only_writes = || {
            control.operand(new.index()) == old
                && control.body().argument(new.index()).is_unused()
                && versions(ends[0]).iter().all(|x| x.uses().len() == 1)
        };
        let mut users = control.results().into_iter().flat_map(Value::uses);
        let can_move = new.uses().len() == 1
            && control.is_pure()
            && users.all(|at| at.op.ancestor_in(b.block()).is_some_and(|user| !user.is_before(select)));
        let is_sparse =
            |&end: &Value| versions(end).contains(&root) && pays_in_place(select, &updates_since(root, end));
        if !(can_move && ends.iter().all(is_sparse) && (control.name() != op::WHILE || only_writes())) {
            return None;
        }
        b.insert(control);
        for (block, end) in blocks.into_iter().zip(ends) {
            let merged = self.merged(&Builder::before(block.terminator()), &updates_since(root, end), root);
            block.terminator().set_operand(new.index(), merged);
        }
        Some(new)
    }
}

fn can_guard(update: Update) -> bool {
    update.overwrites() || update.adds() && !update.values().element().is_complex()
}

/// What stands for a select between two versions of one array.
pub fn select_in_place(b: &Builder, select: Op) -> Option<Value> {
    if !pays_in_place(select, &[]) {
        return None;
    }
    let sides = [1, 2].map(|operand| Side { condition: select.operand(0), operand });
    let others = versions(select.operand(2));
    let Some(root) = versions(select.operand(1)).into_iter().find(|x| others.contains(x)) else {
        return sides.into_iter().find_map(|side| side.inside_control(b, select));
    };
    let mut chains = sides.map(|side| (side, updates_since(root, select.operand(side.operand))));
    chains.sort_by_key(|(_, updates)| updates.len());
    let [(second, short), (first, long)] = chains;
    (pays_in_place(select, &[&short[..], &long].concat()) && short.iter().copied().all(can_guard)).then(|| {
        short.iter().rev().fold(first.merged(b, &long, root), |array, &update| second.guarded(b, update, array))
    })
}

/// Rewrites every such select under `root`, and says whether there were any. It leaves dead ops.
pub fn selects_in_place(root: Op) -> bool {
    let selects = root.walk().into_iter().filter(|op| op.name() == op::SELECT);
    selects.filter_map(|op| select_in_place(&Builder::before(op), op).map(|x| op.replace_with(&[x]))).count() > 0
}
