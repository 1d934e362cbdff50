//! Runs a block at compile time, one element at a time, on values that are either known or stand for something.
//!
//! Constants, and so most indices and trip counts, are computed. What the other elements stand for is up to a
//! [`Domain`]. A factor that is a constant zero makes a zero, whatever it multiplies.

mod indexing;
mod solves;
mod sums;
mod views;

use std::rc::Rc;

use hloc_common::fold;
use hloc_dialects::ir::{Block, Element, Literal, Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::stages::Operator;
use hloc_dialects::ops::{BinaryOp, Direction, Kind};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most elements of one array.
pub const LARGEST_ARRAY: i64 = 1 << 27;
/// After this much work, in elements, loops are no longer followed trip by trip.
const MOST_UNROLLED: usize = 400_000_000;
/// What an op costs apart from its elements.
const OP_WORK: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    /// The element's bits. The only known complex number is zero.
    Known(u64),
    Varies(u32),
}

/// An array, in row-major order.
pub type Cells = Rc<Vec<Cell>>;

/// `None` from any method means that the domain cannot express this.
pub trait Domain {
    /// A number by which `apply` knows the operator.
    fn admit(&mut self, operator: &Operator) -> Option<u16>;
    fn apply(&mut self, operator: u16, operands: &[Cell]) -> Option<Cell>;
    /// Some function of all these.
    fn blend(&mut self, cells: &[Cell]) -> Option<Cell>;
    /// The results of an op that sums or loops, if it is not worth following.
    fn skip(&mut self, op: Op, inputs: &[Cells]) -> Option<Vec<Cells>>;
    /// The results of an op that could not be followed.
    fn stand_in(&mut self, op: Op) -> Option<Vec<Cells>>;
}

struct Instruction {
    op: Op,
    kind: Kind,
    operands: Vec<Value>,
    /// What is not read again after this op, so that an update may take it over.
    dying: Vec<Value>,
}

/// An operator, ready to be applied to many elements.
struct Prepared {
    operator: Operator,
    number: Option<u16>,
    zeros: [Cell; 2],
    one: Cell,
}

pub struct Interpreter<D> {
    pub domain: D,
    /// The ops that compute the function's own results, which keep the sign of a zero.
    pub exact: FxHashSet<Op>,
    /// Whether one of those multiplied by zero, and so lost a NaN.
    pub lost_a_factor: bool,
    is_exact: bool,
    arrays: FxHashMap<Value, Cells>,
    decoded: FxHashMap<Block, Rc<Vec<Instruction>>>,
    work: usize,
}

pub fn count_of(value: Value) -> usize {
    value.shape().count() as usize
}

pub fn is_known(cells: &[Cell]) -> bool {
    cells.iter().all(|cell| matches!(cell, Cell::Known(_)))
}

impl Prepared {
    fn is_zero(&self, cell: Cell) -> bool {
        self.zeros.contains(&cell)
    }
}

impl<D: Domain> Interpreter<D> {
    pub fn new(domain: D) -> Self {
        let (exact, arrays, decoded) = Default::default();
        Self { domain, exact, lost_a_factor: false, is_exact: false, arrays, decoded, work: 0 }
    }

    pub fn bind(&mut self, value: Value, cells: Vec<Cell>) {
        self.arrays.insert(value, Rc::new(cells));
    }

    /// What the block returns. Its arguments and captures must be bound.
    pub fn run(&mut self, block: Block) -> Option<Vec<Cells>> {
        let instructions = self.decoded.entry(block).or_insert_with(|| Rc::new(decode(block))).clone();
        for Instruction { op, kind, operands, dying } in instructions.iter() {
            let inputs: Vec<Cells> = operands.iter().map(|x| self.arrays.get(x).cloned()).collect::<Option<_>>()?;
            let release = |arrays: &mut FxHashMap<_, _>| dying.iter().for_each(|value| _ = arrays.remove(value));
            if !op.is_control() {
                release(&mut self.arrays);
            }
            if *kind == Kind::Return {
                return Some(inputs);
            }
            self.is_exact = self.exact.contains(op);
            let results = self.evaluate(*op, kind, inputs).or_else(|| self.domain.stand_in(*op))?;
            release(&mut self.arrays);
            let is_in_place = matches!(kind, Kind::DynamicUpdateSlice | Kind::Scatter(_) | Kind::Reshape);
            self.work += OP_WORK + if is_in_place { 0 } else { results.iter().map(|x| x.len()).sum() };
            self.arrays.extend(op.results().into_iter().zip(results));
        }
        None
    }

    fn call(&mut self, block: Block, arguments: Vec<Cells>) -> Option<Vec<Cells>> {
        self.arrays.extend(block.arguments().into_iter().zip(arguments));
        self.run(block)
    }

    fn captured(&self, op: Op) -> Option<Vec<Cells>> {
        op.captures().iter().map(|value| self.arrays.get(value).cloned()).collect()
    }

    fn evaluate(&mut self, op: Op, kind: &Kind, x: Vec<Cells>) -> Option<Vec<Cells>> {
        op.results().iter().all(|result| result.shape().count() <= LARGEST_ARRAY).then_some(())?;
        if matches!(
            kind,
            Kind::Dot(_) | Kind::Convolution(_) | Kind::Reduce { .. } | Kind::ReduceWindow(_) | Kind::While
        ) && let inputs = [x.clone(), self.captured(op)?].concat()
            && let Some(results) = self.domain.skip(op, &inputs)
        {
            return Some(results);
        }
        let one = match kind {
            Kind::While => return self.repeat(op, x),
            Kind::If | Kind::Case => return self.branch(op, x[0][0]),
            Kind::Other(op::CUSTOM) => return self.call(op.body(), x),
            Kind::Reshape | Kind::Barrier | Kind::Other(op::STOP) => return Some(x),
            _ if op.results().into_iter().all(|result| count_of(result) == 0) => {
                return Some(vec![Cells::default(); op.result_count()]);
            }
            Kind::Constant(literal) => self.constant(*literal)?,
            Kind::Gather(gather) => self.gather(op, gather, &x)?,
            Kind::DynamicSlice { sizes } => self.dynamic_slice(op, sizes, &x)?,
            Kind::DynamicUpdateSlice => self.dynamic_update_slice(op, x)?,
            Kind::Scatter(scatter) => return self.scatter(op, scatter, x),
            Kind::Reduce { axes } => return self.reduce(op, axes, &x),
            Kind::ReduceWindow(window) => return self.reduce_window(op, window, &x),
            Kind::SelectAndScatter(window) => self.select_and_scatter(op, window, &x)?,
            Kind::Dot(dims) => self.dot(op, dims, &x)?,
            Kind::Convolution(convolution) => self.convolution(op, convolution, &x)?,
            Kind::TriangularSolve(solve) if solves::is_small(op) => self.solve(op, *solve, &x)?,
            _ if is_aligned(op, kind) => self.elementwise(op, kind, &x)?,
            _ => match views::moved(op, kind, &x) {
                Some(cells) => cells,
                None => return self.opaque(op, kind, x),
            },
        };
        Some(vec![Rc::new(one)])
    }

    fn constant(&mut self, literal: Literal) -> Option<Vec<Cell>> {
        let cell = |at: usize| match literal.element().is_complex() {
            false => Some(Cell::Known(literal.bits(at))),
            true if literal.bits(2 * at) | literal.bits(2 * at + 1) == 0 => Some(Cell::Known(0)),
            true => self.domain.blend(&[]),
        };
        let distinct = if literal.is_splat() { 1 } else { literal.count() };
        let cells: Vec<Cell> = (0..distinct).map(cell).collect::<Option<_>>()?;
        Some(cells.repeat(literal.count() / distinct))
    }

    fn prepare(&mut self, kind: Kind, from: Element, to: Element) -> Prepared {
        let operator = Operator { kind, from, to };
        let exactly = |number: f64| {
            let bits = from.real().encode(number);
            if from.real().decode(bits) == number { Cell::Known(bits) } else { Cell::Varies(u32::MAX) }
        };
        Prepared { number: self.domain.admit(&operator), operator, zeros: [0.0, -0.0].map(exactly), one: exactly(1.0) }
    }

    fn binary(&mut self, op: BinaryOp, element: Element) -> Prepared {
        self.prepare(Kind::Binary(op), element, element)
    }

    fn scalar(&mut self, prepared: &Prepared, x: &[Cell]) -> Option<Cell> {
        use BinaryOp::{Add, And, Div, Mul, Or, Sub};
        let Operator { kind, from, to } = &prepared.operator;
        if is_known(x) && x.len() <= 3 && !from.is_complex() && !to.is_complex() {
            let bits = [0, 1, 2].map(|at| if let Some(&Cell::Known(bits)) = x.get(at) { bits } else { 0 });
            if let Some(bits) = fold::element(kind, &bits[..x.len()], *from, *to) {
                return Some(Cell::Known(bits));
            }
        }
        let (is_exact, is_zero) = (self.is_exact && from.is_float(), |cell| prepared.is_zero(cell));
        match (kind, x) {
            (Kind::Select, &[Cell::Known(choice), yes, no]) => Some(if choice != 0 { yes } else { no }),
            (Kind::Select, &[_, yes @ Cell::Known(_), no]) if yes == no || !is_exact && is_zero(yes) && is_zero(no) => {
                Some(yes)
            }
            (Kind::Binary(Mul | And), &[zero, _] | &[_, zero]) | (Kind::Binary(Div), &[zero, _])
                if is_zero(zero) && !is_known(x) && (from.real().is_float() || *kind != Kind::Binary(Div)) =>
            {
                self.lost_a_factor |= is_exact;
                Some(prepared.zeros[0])
            }
            (Kind::Binary(Or), &[one, _] | &[_, one]) if from.is_bool() && one == prepared.one => Some(one),
            (Kind::Binary(Mul), &[one, other] | &[other, one]) if one == prepared.one => Some(other),
            (Kind::Binary(Add), &[zero, other] | &[other, zero]) | (Kind::Binary(Sub), &[other, zero])
                if !is_exact && is_zero(zero) =>
            {
                Some(other)
            }
            _ => self.domain.apply(prepared.number?, x),
        }
    }

    fn elementwise(&mut self, op: Op, kind: &Kind, x: &[Cells]) -> Option<Vec<Cell>> {
        let (from, result) = (op.operand(x.len() - 1).element(), op.result(0));
        let (prepared, mut operands) = (self.prepare(kind.clone(), from, result.element()), [Cell::Known(0); 3]);
        let each = |at: usize| {
            operands.iter_mut().zip(x).for_each(|(cell, array)| *cell = array[at.min(array.len() - 1)]);
            self.scalar(&prepared, &operands[..x.len()])
        };
        (0..count_of(result)).map(each).collect()
    }

    /// `yes` where `choice` holds, and else `no`, for each result of `op`.
    fn choose(&mut self, op: Op, choice: Cell, yes: &[Cells], no: &[Cells]) -> Option<Vec<Cells>> {
        self.is_exact = self.exact.contains(&op);
        let each = |(result, (yes, no)): (Value, (&Cells, &Cells))| {
            let select = self.prepare(Kind::Select, result.element(), result.element());
            let cells = yes.iter().zip(no.iter()).map(|(&yes, &no)| self.scalar(&select, &[choice, yes, no]));
            cells.collect::<Option<_>>().map(Rc::new)
        };
        op.results().into_iter().zip(yes.iter().zip(no)).map(each).collect()
    }

    fn branch(&mut self, op: Op, choice: Cell) -> Option<Vec<Cells>> {
        let (branches, element) = (op.blocks(), op.operand(0).element());
        let last = branches.len() - 1;
        if let Cell::Known(bits) = choice {
            return self.run(branches[(if element.is_bool() { 1 - bits } else { bits }).min(last as u64) as usize]);
        }
        let equals = self.prepare(Kind::Compare { direction: Direction::Eq, total_order: false }, element, Element::I1);
        let mut results = self.run(branches[last])?;
        for (number, &branch) in (0..).zip(&branches[..last]) {
            let is_taken =
                if element.is_bool() { choice } else { self.scalar(&equals, &[choice, Cell::Known(number)])? };
            let own = self.run(branch)?;
            results = self.choose(op, is_taken, &own, &results)?;
        }
        Some(results)
    }

    /// Trip by trip while the condition is known; then any number of further trips, until nothing more changes.
    fn repeat(&mut self, op: Op, mut carries: Vec<Cells>) -> Option<Vec<Cells>> {
        let mut is_counted = true;
        loop {
            match self.call(op.body(), carries.clone())?[0][0] {
                Cell::Known(0) => return Some(carries),
                Cell::Known(_) if is_counted && self.work < MOST_UNROLLED => {
                    carries = self.call(op.loop_body(), carries)?;
                }
                goes_on => {
                    let goes_on = self.domain.blend(&[goes_on])?;
                    let next = self.call(op.loop_body(), carries.clone())?;
                    let either = self.choose(op, goes_on, &carries, &next)?;
                    if either == carries {
                        return Some(carries);
                    }
                    (carries, is_counted) = (either, false);
                }
            }
        }
    }

    /// Every result depends on every input of its own member of the batch.
    fn opaque(&mut self, op: Op, kind: &Kind, x: Vec<Cells>) -> Option<Vec<Cells>> {
        let dims = op.operands().first().map(|first| first.dims()).unwrap_or_default();
        let batch_rank = match kind {
            Kind::Fft { lengths, .. } => dims.len() - lengths.len(),
            Kind::Sort { axis, .. } => *axis,
            Kind::TopK { .. } | Kind::Other(op::TRIDIAGONAL_SOLVE) => dims.len() - 1,
            Kind::Cholesky { .. } | Kind::TriangularSolve(_) => dims.len() - 2,
            _ => 0,
        };
        let members = dims[..batch_rank].iter().product::<i64>() as usize;
        let shared = self.captured_by_reducer(op)?;
        let member = |at: usize| {
            let own = x.iter().flat_map(|array| &array[array.len() / members * at..][..array.len() / members]);
            self.domain.blend(&own.chain(&shared).copied().collect::<Vec<_>>())
        };
        let blends: Vec<Cell> = (0..members).map(member).collect::<Option<_>>()?;
        let spread =
            |count: usize| blends.iter().flat_map(|&cell| std::iter::repeat_n(cell, count / members)).collect();
        Some(op.results().into_iter().map(|result| Rc::new(spread(count_of(result)))).collect())
    }

    fn captured_by_reducer(&self, op: Op) -> Option<Vec<Cell>> {
        Some(self.captured(op)?.iter().flat_map(|cells| cells.iter().copied()).collect())
    }
}

/// Whether the op is elementwise, on operands that are scalars or of its own shape.
fn is_aligned(op: Op, kind: &Kind) -> bool {
    let fits = |x: &Value| x.dims() == op.result(0).dims() || x.rank() == 0 && *kind != Kind::BitcastConvert;
    op.is_elementwise() && (1..=3).contains(&op.operand_count()) && op.operands().iter().all(fits)
}

fn decode(block: Block) -> Vec<Instruction> {
    let (mut read_later, mut instructions) = (FxHashSet::default(), Vec::new());
    for op in block.ops().into_iter().rev() {
        let mut dying = op.inputs();
        dying.retain(|&value| value.block() == Some(block) && read_later.insert(value));
        // An op that is not followed into its region still needs what that captures.
        if !op.is_control() && !op.regions().is_empty() {
            let captures = op.captures();
            dying.retain(|value| !captures.contains(value));
        }
        instructions.push(Instruction { op, kind: op.kind(), operands: op.operands(), dying });
    }
    // An argument that nothing reads would keep a second hold on its array.
    let first = instructions.len() - 1;
    instructions[first].dying.extend(block.arguments().into_iter().filter(|value| !read_later.contains(value)));
    instructions.reverse();
    instructions
}
