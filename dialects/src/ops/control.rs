//! Builder methods for the ops that hold regions. Each closure gets a builder inside the region and its arguments.

use super::*;
use crate::ir::{Block, Element, Op, Region, Shape, Type, Value};

pub fn types_of(values: &[Value]) -> Vec<Type> {
    values.iter().map(|value| value.ty()).collect()
}

fn scalar_types(values: &[Value]) -> Vec<Type> {
    values.iter().map(|value| Shape::scalar(value.element()).ty()).collect()
}

impl Builder {
    /// A region, for a new op, that returns what `body` gives.
    pub fn region(&self, arguments: &[Type], body: impl FnOnce(&Builder, &[Value]) -> Vec<Value>) -> Region {
        let block = Block::new(arguments, self.loc);
        let region = Region::new(&[block]);
        let inner = Builder::at_end(block, self.loc);
        let results = body(&inner, &block.arguments());
        inner.create(&Kind::Return, &results, &[], &[]);
        region
    }

    pub fn copy_region(&self, region: Region) -> Region {
        self.region(&types_of(&region.block().arguments()), |b, arguments| b.inline(region.block(), arguments))
    }

    /// The region of a reduction or scatter that applies one binary op.
    pub fn combiner(&self, op: BinaryOp, element: Element) -> Region {
        self.region(&[Shape::scalar(element).ty(); 2], |b, x| vec![b.binary(op, x[0], x[1])])
    }

    /// `combine` gets the accumulators, then the new elements.
    pub fn reduce(
        &self,
        inputs: &[Value],
        inits: &[Value],
        axes: &[usize],
        combine: impl FnOnce(&Builder, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let dims = pick(&inputs[0].dims(), &other_axes(inputs[0].rank(), axes));
        let results: Vec<Type> = inits.iter().map(|init| Shape::new(&dims, init.element()).ty()).collect();
        let region = self.region(&scalar_types(inits).repeat(2), combine);
        self.create(&Kind::Reduce { axes: axes.to_vec() }, &[inputs, inits].concat(), &results, &[region]).results()
    }

    pub fn reduce_with(&self, op: BinaryOp, x: Value, init: Value, axes: &[usize]) -> Value {
        self.reduce(&[x], &[init], axes, |b, x| vec![b.binary(op, x[0], x[1])])[0]
    }

    pub fn sum(&self, x: Value, axes: &[usize]) -> Value {
        if axes.is_empty() { x } else { self.reduce_with(BinaryOp::Add, x, self.scalar(x.element(), 0.0), axes) }
    }

    pub fn reduce_window(&self, inputs: &[Value], inits: &[Value], window: Window, combine: Region) -> Vec<Value> {
        let kind = Kind::ReduceWindow(window);
        let dims = kind.result_dims(&[inputs[0].dims()]).unwrap_or_default();
        let results: Vec<Type> = inits.iter().map(|init| Shape::new(&dims, init.element()).ty()).collect();
        self.create(&kind, &[inputs, inits].concat(), &results, &[combine]).results()
    }

    pub fn scatter(
        &self,
        inputs: &[Value],
        indices: Value,
        updates: &[Value],
        dims: Scatter,
        combine: Region,
    ) -> Vec<Value> {
        self.create(&Kind::Scatter(dims), &[inputs, &[indices], updates].concat(), &types_of(inputs), &[combine])
            .results()
    }

    /// A stable sort. `less` gets two elements of the first operand, then two of the second, and so on.
    pub fn sort(&self, operands: &[Value], axis: usize, less: impl FnOnce(&Builder, &[Value]) -> Value) -> Vec<Value> {
        let arguments: Vec<Type> = scalar_types(operands).into_iter().flat_map(|ty| [ty, ty]).collect();
        let region = self.region(&arguments, |b, x| vec![less(b, x)]);
        self.create(&Kind::Sort { axis, stable: true }, operands, &types_of(operands), &[region]).results()
    }

    pub fn while_loop(
        &self,
        inits: &[Value],
        condition: impl FnOnce(&Builder, &[Value]) -> Value,
        body: impl FnOnce(&Builder, &[Value]) -> Vec<Value>,
    ) -> Op {
        let types = types_of(inits);
        let regions = [self.region(&types, |b, carries| vec![condition(b, carries)]), self.region(&types, body)];
        self.create(&Kind::While, inits, &types, &regions)
    }

    /// Runs `body` on a `tensor<i64>` counter from 0 up to `trips` and the carries, and gives the last carries.
    pub fn for_loop(
        &self,
        trips: Value,
        inits: &[Value],
        body: impl FnOnce(&Builder, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let step = |b: &Builder, carries: &[Value]| {
            let next = body(b, carries[0], &carries[1..]);
            [vec![b.add(carries[0], b.index(1))], next].concat()
        };
        self.while_loop(&[&[self.index(0)], inits].concat(), |b, carries| b.lt(carries[0], trips), step)
            .results()
            .split_off(1)
    }

    pub fn if_else(
        &self,
        condition: Value,
        yes: impl FnOnce(&Builder) -> Vec<Value>,
        no: impl FnOnce(&Builder) -> Vec<Value>,
    ) -> Vec<Value> {
        let regions = [self.region(&[], |b, _| yes(b)), self.region(&[], |b, _| no(b))];
        self.create(&Kind::If, &[condition], &types_of(&regions[0].block().returned()), &regions).results()
    }
}

impl Block {
    /// The op of a combining region that only applies one binary op to its two arguments.
    pub fn as_combiner(self) -> Option<BinaryOp> {
        let ([x, y], [result]) = (self.arguments().try_into().ok()?, self.returned().try_into().ok()?);
        let op = result.defining_op()?;
        let Kind::Binary(binary) = op.kind() else { return None };
        (op.operands() == [x, y] || binary.is_commutative() && op.operands() == [y, x]).then_some(binary)
    }
}
