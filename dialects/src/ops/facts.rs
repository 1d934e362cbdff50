//! What the table says of an op at hand, and the questions about values that many passes ask.

use crate::ir::{Block, Op, Value};
use crate::op::Class;
use crate::{keys, op};

impl Op {
    /// Whether hloc or upstream MLIR defines it.
    pub fn is_known(self) -> bool {
        op::find(self.name()).is_some() || op::SHARDY.contains(&self.name()) || crate::ir::is_registered(self.name())
    }

    pub fn is_control(self) -> bool {
        op::class(self.name()) == Some(Class::Control)
    }

    /// Unlike [`Kind::is_elementwise`](super::Kind::is_elementwise), this counts the ops that have no view.
    pub fn is_elementwise(self) -> bool {
        op::class(self.name()) == Some(Class::Elementwise)
    }

    /// Whether it does more than compute its results, apart from its regions. Calls and unknown ops may.
    pub fn has_own_effect(self) -> bool {
        match self.name() {
            op::SIZE => self.has(keys::PINNED),
            op::CUSTOM_CALL => self.flag("has_side_effect"),
            name => op::class(name).is_none_or(Class::is_effect),
        }
    }

    /// Whether it may be deleted when unused, or merged with an equal op.
    pub fn is_pure(self) -> bool {
        self.name() != op::RETURN && !self.walk().into_iter().any(Op::has_own_effect)
    }

    /// Whether it calls a C function that the user has named with `--allow-extern`.
    pub fn is_allowed_extern(self) -> bool {
        let allowed = self.root().get(keys::EXTERNS).unwrap_or_default();
        self.str_attr("call_target_name").is_some_and(|target| allowed.iter().any(|name| name == target))
    }

    pub fn is_python_callback(self) -> bool {
        self.str_attr("call_target_name").is_some_and(|target| target.contains("python") && target.contains("callback"))
    }

    /// Whether it is a call back into Python that stands in a branch.
    pub fn is_guarded_callback(self) -> bool {
        let mut around = std::iter::successors(self.parent(), |outer| outer.parent());
        self.is_python_callback() && around.any(|outer| matches!(outer.name(), op::IF | op::CASE))
    }

    /// Its operands, then what its regions capture.
    pub fn inputs(self) -> Vec<Value> {
        if self.regions().is_empty() { self.operands() } else { [self.operands(), self.captures()].concat() }
    }

    /// Its results and the arguments of its regions.
    pub fn defined_values(self) -> Vec<Value> {
        self.results().into_iter().chain(self.blocks().into_iter().flat_map(Block::arguments)).collect()
    }

    /// The only branch of an `if` or a `case` that can run.
    pub fn taken_branch(self) -> Option<Block> {
        let branches = [op::IF, op::CASE].contains(&self.name()).then(|| self.blocks())?;
        let choice = self.operand(0).splat_int().or((branches.len() == 1).then_some(0))?;
        let number = if self.name() == op::IF { usize::from(choice == 0) } else { choice as usize };
        branches.get(number).or(branches.last()).copied()
    }

    /// The second region of a `while`.
    pub fn loop_body(self) -> Block {
        self.region(1).block()
    }
}

impl Block {
    /// All ops but the terminator.
    pub fn body_ops(self) -> Vec<Op> {
        let mut ops = self.ops();
        ops.pop();
        ops
    }
}

impl Value {
    /// The op that defines it, if that has this name.
    pub fn made_by(self, name: &str) -> Option<Op> {
        self.defining_op().filter(|op| op.name() == name)
    }

    /// The value whose buffer a chain of reshapes names.
    pub fn base(self) -> Value {
        std::iter::successors(Some(self), |x| Some(x.made_by(op::RESHAPE)?.operand(0))).last().unwrap_or(self)
    }

    pub fn is_zero(self) -> bool {
        self.splat().is_some_and(|literal| literal.reshaped(&[]).floats().iter().all(|&part| part == 0.0))
    }

    pub fn is_inexact(self) -> bool {
        self.element().real().is_float()
    }
}

pub fn pick<T: Copy>(values: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().map(|&at| values[at]).collect()
}
