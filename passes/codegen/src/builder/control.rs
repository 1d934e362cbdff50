//! Loops, branches and parallel regions. Each closure gets a builder inside its region.

use hloc_dialects::ir::{Block, Element, Region, Type, Value};
use hloc_dialects::ops::{Builder, types_of};

use super::{Arg, Code, Function, Inlining, Pointer};

impl Code {
    fn region(&self, arguments: &[Type], terminator: &str, body: impl FnOnce(&Code, &[Value]) -> Vec<Value>) -> Region {
        let block = Block::new(arguments, self.at.loc);
        let region = Region::new(&[block]);
        let inner = self.moved(Builder::at_end(block, self.at.loc));
        let results = body(&inner, &block.arguments());
        inner.op(terminator, &results, &[], &[]);
        region
    }

    /// `for i in (start..end).step_by(step)`, threading `carries` through the trips. Gives the last carries.
    pub fn fold_range(
        &self,
        (start, end, step): (impl Arg, impl Arg, i64),
        carries: &[Value],
        body: impl FnOnce(&Code, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let index = Type::integer(64);
        match start.known().zip(end.known()) {
            Some((start, end)) if end <= start => return carries.to_vec(),
            Some((start, end)) if end <= start + step => return body(self, self.index(start), carries),
            _ => {}
        }
        let types = types_of(carries);
        let region = self.region(&[&[index], &types[..]].concat(), "scf.yield", |b, x| body(b, x[0], &x[1..]));
        let bounds = [start.typed(self, index), end.typed(self, index), self.index(step)];
        self.at.op("scf.for", &[&bounds, carries].concat(), &types, &[], &[region]).results()
    }

    pub fn for_range(&self, start: impl Arg, end: impl Arg, step: i64, body: impl FnOnce(&Code, Value)) {
        self.fold_range((start, end, step), &[], |b, i, _| {
            body(b, i);
            Vec::new()
        });
    }

    /// `for i in 0..count`.
    pub fn repeat(&self, count: impl Arg, body: impl FnOnce(&Code, Value)) {
        self.for_range(0, count, 1, body);
    }

    pub fn while_loop(
        &self,
        carries: &[Value],
        condition: impl FnOnce(&Code, &[Value]) -> Value,
        body: impl FnOnce(&Code, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let types = types_of(carries);
        let before = self.region(&types, "scf.condition", |b, x| [&[condition(b, x)], x].concat());
        let after = self.region(&types, "scf.yield", body);
        self.at.op("scf.while", carries, &types, &[], &[before, after]).results()
    }

    pub fn if_else(
        &self,
        condition: Value,
        yes: impl FnOnce(&Code) -> Vec<Value>,
        no: impl FnOnce(&Code) -> Vec<Value>,
    ) -> Vec<Value> {
        let regions = [self.region(&[], "scf.yield", |b, _| yes(b)), self.region(&[], "scf.yield", |b, _| no(b))];
        self.at.op("scf.if", &[condition], &types_of(&regions[0].block().returned()), &[], &regions).results()
    }

    pub fn when(&self, condition: Value, body: impl FnOnce(&Code)) {
        let yes = |b: &Code| {
            body(b);
            Vec::new()
        };
        self.if_else(condition, yes, |_| Vec::new());
    }

    /// The condition, marked as almost always false.
    pub fn unlikely(&self, condition: Value) -> Value {
        self.value("llvm.intr.expect", &[condition, self.int(0, condition.ty())], condition.ty())
    }

    /// Shares `0..count` among at most `limit` tasks, each of which runs `body(task, first, end)` once.
    pub fn distribute(&self, pool: Value, count: impl Arg, limit: i64, body: impl FnOnce(&Code, Value, Value, Value)) {
        tracing::trace!(limit, kernel = self.function.name, "the tasks that its work pays for");
        self.parallel(pool, limit, |b, task, tasks| {
            let (first, end) = b.share(count, task, tasks);
            body(b, task, first, end);
        });
    }

    /// 1 without a pool. Results must not depend on it.
    pub fn workers(&self, pool: Value) -> Value {
        let count =
            |b: &Code| vec![b.zext(b.load(Pointer { address: pool, element: Element::U32 }, 1, 1), Type::integer(64))];
        self.if_else(self.eq(pool, self.null()), |b| vec![b.index(1)], count)[0]
    }

    /// Runs `body(task, tasks)` for each task and waits for all. `tasks` is chosen at run time: the pool's workers,
    /// at most `limit`, and 1 without a pool. Results must not depend on it.
    ///
    /// The body may use any value or pointer from outside, but must not set outside variables or nest another region.
    fn parallel(&self, pool: Value, limit: i64, body: impl FnOnce(&Code, Value, Value)) {
        let limit = limit.min(self.target().max_threads);
        if limit <= 1 {
            return body(self, self.index(0), self.index(1));
        }
        let (pointer, word, index) = (Type::pointer(), Type::integer(32), Type::integer(64));
        let tasks = self.max(self.min(self.workers(pool), limit), 1);

        let name = self.unit.fresh_name(&format!("{}_task", self.function.name));
        let function = self.unit.define(&name, &[pointer, word], Inlining::Never, self.at.loc, |b, arguments| {
            body(b, b.zext(arguments[1], index), tasks);
            None
        });
        let closure = self.pass_captures(function);
        let threaded = |b: &Code| {
            let fields = b.advance(pool, 2, word);
            let (context, run) = (b.load_raw(fields, pointer), b.load_raw(b.advance(fields, 1, pointer), pointer));
            let [task, argument] = b.in_this_mode(&name, closure);
            b.call_pointer(run, &[context, b.trunc(tasks, word), task, argument], None);
            Vec::new()
        };
        let alone = |b: &Code| b.call(&name, &[closure, b.int(0, word)], None).into_iter().collect();
        self.if_else(self.gt(tasks, 1), threaded, alone);
    }

    /// Stores what `function` uses from outside in a stack block, which it then reads through its first argument.
    fn pass_captures(&self, function: hloc_dialects::ir::Op) -> Value {
        let task = Function {
            name: function.symbol_name().into(),
            entry: function.body(),
            constants: Default::default(),
            chain_memory: Default::default(),
        };
        let inside = Code { function: task.into(), ..self.moved(Builder::at_start(function.body(), self.at.loc)) };
        let is_constant =
            |value: &Value| value.defining_op().is_some_and(|op| op.operand_count() == 0 && op.regions().is_empty());
        let (constants, variables): (Vec<Value>, Vec<Value>) = function.captures().into_iter().partition(is_constant);
        let redirect =
            |old: Value, new: Value| old.replace_uses_if(new, |at| at.op.ancestor_in(function.body()).is_some());
        for constant in constants {
            let op = constant.defining_op().expect("checked above");
            redirect(constant, inside.at.copy(op, &mut Default::default()).result(0));
        }
        assert!(variables.iter().all(|value| !value.ty().is_vector()), "a task can capture only scalars and pointers");
        let slot = Type::integer(64);
        let closure = self.stack_raw(slot, variables.len() as i64);
        for (at, variable) in variables.into_iter().enumerate() {
            self.store_raw(self.advance(closure, at, slot), variable);
            redirect(variable, inside.load_raw(inside.advance(function.body().argument(0), at, slot), variable.ty()));
        }
        closure
    }

    /// The range of `0..count` that falls to `task` of `tasks`.
    pub fn share(&self, count: impl Arg, task: Value, tasks: Value) -> (Value, Value) {
        let count = count.typed(self, Type::integer(64));
        if tasks.known() == Some(1) {
            return (self.index(0), count);
        }
        (self.udiv(self.mul(count, task), tasks), self.udiv(self.mul(count, self.add(task, 1)), tasks))
    }
}
