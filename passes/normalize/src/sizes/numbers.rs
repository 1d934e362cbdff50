//! Between small integer tensors and formulas, both ways.

use hloc_common::ranges::Range;
use hloc_common::sizes::{Function, Step};
use hloc_dialects::ir::{Attr, Element, Shape, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{BinaryOp, Builder, Direction, Kind, UnaryOp};

use super::Bounder;
use super::formula::{Atom, Atoms, Size};

/// How many ops are looked through, and the most terms that a formula may grow to.
const DEPTH: usize = 100;
const MOST_TERMS: usize = 16;

impl Bounder {
    /// The elements of a small tensor of integers or truths.
    pub fn numbers(&self, value: Value) -> Vec<Size> {
        self.read(value, DEPTH).iter().map(|size| self.atoms.canonical(size)).collect()
    }

    fn read(&self, value: Value, depth: usize) -> Vec<Size> {
        if let Some(known) = self.known.borrow().get(&value) {
            return known.clone();
        }
        let opaque = |at: usize| self.atoms.intern(Atom::Data(value, at), Range::of(value));
        let computed = self.compute(value, depth).filter(|sizes| sizes.iter().all(|size| size.0.len() <= MOST_TERMS));
        let sizes = computed.unwrap_or_else(|| (0..value.shape().count() as usize).map(opaque).collect());
        self.known.borrow_mut().insert(value, sizes.clone());
        sizes
    }

    /// Sizes are taken not to overflow `i32`: one that does is out of range either way.
    fn compute(&self, value: Value, depth: usize) -> Option<Vec<Size>> {
        if let Some(literal) = value.literal() {
            return Some(literal.ints().into_iter().map(Size::from).collect());
        }
        let (op, depth, atoms) = (value.defining_op()?, depth.checked_sub(1)?, &self.atoms);
        let suits = |x: &Value| {
            matches!(x.element(), Element::I1 | Element::I32 | Element::I64)
                && x.shape().count() <= 256
                && !self.is_sized(*x)
        };
        if !op.operands().iter().chain([&value]).all(suits) {
            return None;
        }
        let x: Vec<Vec<Size>> = op.operands().into_iter().map(|operand| self.read(operand, depth)).collect();
        let (count, is_truth, one) = (value.shape().count() as usize, value.element().is_bool(), Size::from(1));
        let each = |f: &dyn Fn(&[&Size]) -> Size| {
            Some((0..count).map(|at| f(&x.iter().map(|list| &list[at % list.len()]).collect::<Vec<_>>())).collect())
        };
        match op.kind() {
            Kind::Convert if is_truth => each(&|x| &one - &atoms.equal(x[0], &0.into())),
            Kind::Convert | Kind::Reshape => Some(x[0].clone()),
            Kind::Broadcast { axes } if x[0].len() == 1 || x[0].len() == count && axes.is_sorted() => {
                each(&|x| x[0].clone())
            }
            Kind::Concatenate { axis: 0 } => Some(x.concat()),
            Kind::Slice(slice) if value.rank() == 1 => Some(
                x[0].iter()
                    .skip(slice.starts[0] as usize)
                    .step_by(slice.strides[0] as usize)
                    .take(count)
                    .cloned()
                    .collect(),
            ),
            Kind::DynamicSlice { .. } if value.rank() == 1 => {
                let start = x[1][0].constant()?.clamp(0, (x[0].len() - count) as i64) as usize;
                Some(x[0][start..start + count].to_vec())
            }
            Kind::Select => each(&|x| atoms.select(x[0], x[1], x[2])),
            Kind::Clamp => each(&|x| atoms.min(&atoms.max(x[1], x[0]), x[2])),
            Kind::Compare { direction, .. } => each(&|x| match direction {
                Direction::Eq => atoms.equal(x[0], x[1]),
                Direction::Ne => &one - &atoms.equal(x[0], x[1]),
                Direction::Lt => atoms.less(x[0], x[1]),
                Direction::Gt => atoms.less(x[1], x[0]),
                Direction::Le => atoms.at_most(x[0], x[1]),
                Direction::Ge => atoms.at_most(x[1], x[0]),
            }),
            Kind::Binary(BinaryOp::And) if is_truth => each(&|x| atoms.min(x[0], x[1])),
            Kind::Binary(BinaryOp::Or) if is_truth => each(&|x| atoms.max(x[0], x[1])),
            Kind::Unary(UnaryOp::Not) if is_truth => each(&|x| &one - x[0]),
            _ if is_truth => None,
            Kind::Binary(BinaryOp::Add) => each(&|x| x[0] + x[1]),
            Kind::Binary(BinaryOp::Sub) => each(&|x| x[0] - x[1]),
            Kind::Binary(BinaryOp::Mul) => each(&|x| x[0] * x[1]),
            Kind::Binary(BinaryOp::Div) => each(&|x| atoms.quotient(x[0], x[1])),
            Kind::Binary(BinaryOp::Rem) => each(&|x| atoms.remainder(x[0], x[1])),
            Kind::Binary(BinaryOp::Min) => each(&|x| atoms.min(x[0], x[1])),
            Kind::Binary(BinaryOp::Max) => each(&|x| atoms.max(x[0], x[1])),
            Kind::Unary(UnaryOp::Neg) => each(&|x| x[0] * -1),
            Kind::Unary(UnaryOp::Abs) => each(&|x| atoms.max(x[0], &(x[0] * -1))),
            Kind::Unary(UnaryOp::Sign) => each(&|x| atoms.min(&atoms.max(x[0], &(-1).into()), &one)),
            _ => None,
        }
    }

    /// A `tensor<i64>`, with no mark that would hide what it is computed from.
    pub fn plain(&self, b: &Builder, size: &Size) -> Value {
        Tensors { b, atoms: &self.atoms, made: Default::default() }.polynomial(size)
    }

    /// A `tensor<i64>`: a multiple of one `hloc.size` and a constant, which is what later passes can follow.
    pub fn value(&self, b: &Builder, size: &Size) -> Value {
        let size = self.atoms.canonical(size);
        let (offset, varying) = (size.offset(), &size - size.offset());
        let scale = varying.0.values().next().copied().filter(|_| varying.0.len() == 1).unwrap_or(1);
        if !size.varies() {
            return b.index(offset);
        }
        let unit = Size(varying.0.into_iter().map(|(atoms, factor)| (atoms, factor / scale)).collect());
        let mut value = self.plain(b, &unit);
        if value.made_by(op::SIZE).is_none() {
            value = mark(b, &[value], self.atoms.range(&unit));
        }
        value = if scale == 1 { value } else { b.mul(value, b.index(scale)) };
        value = if offset == 0 { value } else { b.add(value, b.index(offset)) };
        self.known.borrow_mut().insert(value, vec![size]);
        value
    }
}

fn mark(b: &Builder, operands: &[Value], range: Range) -> Value {
    let range = [("range", Attr::ints(&[range.low as i64, range.high as i64]))];
    b.op(op::SIZE, operands, &[Shape::scalar(Element::I64).ty()], &range, &[]).result(0)
}

/// Writes formulas out, as tensor ops or as the steps of the entry's checks.
pub trait Writer {
    type Number: Copy;

    fn constant(&mut self, number: i64) -> Self::Number;
    fn apply(&mut self, function: Function, operands: &[Self::Number]) -> Self::Number;
    fn atom(&mut self, atom: usize) -> Self::Number;

    fn polynomial(&mut self, size: &Size) -> Self::Number {
        let mut sum = None;
        for (atoms, &factor) in &size.0 {
            let mut factors: Vec<_> = atoms.iter().map(|&atom| self.atom(atom)).collect();
            factors.extend((factor != 1 || atoms.is_empty()).then(|| self.constant(factor)));
            let term = factors.into_iter().reduce(|x, y| self.apply(Function::Multiply, &[x, y]));
            sum = sum.into_iter().chain(term).reduce(|x, y| self.apply(Function::Add, &[x, y]));
        }
        sum.unwrap_or_else(|| self.constant(0))
    }

    fn applied(&mut self, function: Function, operands: &[Size]) -> Self::Number {
        let operands: Vec<_> = operands.iter().map(|operand| self.polynomial(operand)).collect();
        self.apply(function, &operands)
    }
}

struct Tensors<'a> {
    b: &'a Builder,
    atoms: &'a Atoms,
    made: rustc_hash::FxHashMap<usize, Value>,
}

impl Writer for Tensors<'_> {
    type Number = Value;

    fn constant(&mut self, number: i64) -> Value {
        self.b.index(number)
    }

    fn apply(&mut self, function: Function, x: &[Value]) -> Value {
        let b = self.b;
        match function {
            Function::Add => b.add(x[0], x[1]),
            Function::Multiply => b.mul(x[0], x[1]),
            Function::Divide => b.div(x[0], x[1]),
            Function::Remainder => b.rem(x[0], x[1]),
            Function::Min => b.min(x[0], x[1]),
            Function::Max => b.max(x[0], x[1]),
            Function::Less => b.convert(b.lt(x[0], x[1]), Element::I64),
            Function::Equal => b.convert(b.eq(x[0], x[1]), Element::I64),
            Function::Select => b.select(b.ne(x[0], b.index(0)), x[1], x[2]),
        }
    }

    fn atom(&mut self, atom: usize) -> Value {
        if let Some(&value) = self.made.get(&atom) {
            return value;
        }
        let b = self.b;
        let value = match self.atoms.get(atom) {
            (Atom::Input(input), range) => {
                let size = mark(b, &[], range);
                size.defining_op().into_iter().for_each(|op| op.set_attr("number", Attr::int(input as i64)));
                size
            }
            (Atom::Data(value, _), _) if value.rank() == 0 => b.convert(value, Element::I64),
            (Atom::Data(value, at), _) => b.convert(b.take(b.flatten(value), 0, at as i64), Element::I64),
            (Atom::Apply(function, operands), _) => self.applied(function, &operands),
        };
        *self.made.entry(atom).or_insert(value)
    }
}

pub struct Steps<'a> {
    pub atoms: &'a Atoms,
    pub steps: Vec<Step>,
    pub made: rustc_hash::FxHashMap<usize, usize>,
}

impl Steps<'_> {
    fn push(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }
}

impl Writer for Steps<'_> {
    type Number = usize;

    fn constant(&mut self, number: i64) -> usize {
        self.push(Step::Constant(number))
    }

    fn apply(&mut self, function: Function, operands: &[usize]) -> usize {
        self.push(Step::Apply(function, operands.to_vec()))
    }

    fn atom(&mut self, atom: usize) -> usize {
        let step = self.made.get(&atom).copied().unwrap_or_else(|| match self.atoms.get(atom).0 {
            Atom::Input(input) => self.push(Step::Input(input)),
            Atom::Apply(function, operands) => self.applied(function, &operands),
            Atom::Data(..) => unreachable!("the entry's checks read no data"),
        });
        *self.made.entry(atom).or_insert(step)
    }
}
