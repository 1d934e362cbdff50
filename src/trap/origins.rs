//! Gives each float element of `@main` a shadow: the origin of the NaN or infinity in it.
//!
//! A finite element has none, so a NaN that a `select` discards or an infinity that `exp` turns into 0 is forgotten.
//! Any other takes the least origin among the elements that it was computed from, or else its own op's. What each op
//! calls itself is the caller's choice; see [`Naming`]. `@main` gets the least origin of its results as one more result.
//!
//! Ops that move, combine or reduce elements are followed exactly. The others, such as convolutions and sorts, count
//! every element along the axes that they mix.

use std::collections::HashMap;

use hloc_dialects::ir::{Block, Element, Op, Region, Shape, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Fate, Kind, other_axes, types_of};

/// Set in the origin of an infinity, so that a NaN's comes first.
pub const INFINITE: i64 = 1 << 61;
/// The names of ops are below this. It is also the origin of what a constant holds.
pub const CONSTANT: i64 = 1 << 60;
/// Plus the input's number.
pub const INPUT: i64 = CONSTANT + 1;
pub const NONE: i64 = i64::MAX;

pub trait Naming {
    /// Tensors that are carried through the program in order, and become its last results.
    fn start(&self, b: &Builder) -> Vec<Value>;

    /// The origin of each element of `result`, if `op` makes it. `trips` counts the loop bodies entered so far.
    fn name(&mut self, b: &Builder, op: Op, result: Value, trips: Value, carried: &mut [Value]) -> Value;
}

pub fn is_tracked(value: Value) -> bool {
    value.ty().shape().is_some_and(|shape| shape.element.real().is_float() && shape.count() > 0)
}

pub fn trace_origins(main: Op, naming: &mut dyn Naming) {
    let (body, mut tracer) = (main.body(), Tracer { naming, shadows: HashMap::default() });
    let (ops, b) = (body.body_ops(), Builder::at_start(body, main.loc()));
    for input in body.arguments().into_iter().filter(|&input| is_tracked(input)) {
        tracer.define(&b, input, filled(&b, &input.dims(), INPUT + input.index() as i64));
    }
    let mut state = [vec![b.index(0)], tracer.naming.start(&b)].concat();
    ops.into_iter().for_each(|op| tracer.op(op, &mut state));
    let b = Builder::before(body.terminator());
    let least = tracer.of_all(&body.returned()).into_iter().map(|shadow| least_along(&b, shadow, |_| true));
    let least = least.fold(b.index(NONE), |x, y| b.min(x, y));
    body.terminator().set_operands(&[&body.returned(), &[least][..], &state[1..]].concat());
    main.remove_attr("res_attrs");
    main.update_signature();
}

struct Tracer<'a> {
    naming: &'a mut dyn Naming,
    shadows: HashMap<Value, Value>,
}

impl Tracer<'_> {
    fn of_all(&self, values: &[Value]) -> Vec<Value> {
        values.iter().filter_map(|value| self.shadows.get(value).copied()).collect()
    }

    fn define(&mut self, b: &Builder, value: Value, origin: Value) {
        let [is_finite, is_nan] = classify(b, value);
        let flagged = b.select(is_nan, origin, b.or(origin, b.like_int(origin, INFINITE)));
        self.shadows.insert(value, b.select(is_finite, b.like_int(origin, NONE), flagged));
    }

    /// `state` is the count of trips, then what the naming carries.
    fn op(&mut self, op: Op, state: &mut Vec<Value>) {
        let (kind, b) = (op.kind(), Builder::after(op));
        if matches!(kind, Kind::While | Kind::If | Kind::Case) {
            return self.control(op, state);
        }
        for result in op.results().into_iter().filter(|&result| is_tracked(result)) {
            let dims = result.dims();
            if let Kind::Constant(_) = kind {
                self.define(&b, result, filled(&b, &dims, CONSTANT));
            } else if let Some(moved) = self.moved(&b, op, &kind, result) {
                self.shadows.insert(result, moved);
            } else {
                let inherited = self.inherited(&b, op, &kind, &dims);
                let origin = b.and(inherited, b.like_int(inherited, !INFINITE));
                // A constant infinity is a mask, and harmless until an op makes a NaN of it.
                let is_from_constant = b.eq(origin, b.like_int(origin, CONSTANT));
                let is_from_infinity = b.ge(inherited, b.like_int(origin, INFINITE | CONSTANT));
                let spoils = b.and(classify(&b, result)[1], b.or(is_from_constant, is_from_infinity));
                let is_new = b.or(b.eq(inherited, b.like_int(origin, NONE)), spoils);
                let (trips, carried) = state.split_first_mut().expect("the count of trips");
                let own = self.naming.name(&b, op, result, *trips, carried);
                self.define(&b, result, b.select(is_new, own, origin));
            }
        }
    }

    /// The op itself on the shadows, if it only moves elements.
    fn moved(&self, b: &Builder, op: Op, kind: &Kind, result: Value) -> Option<Value> {
        use Kind::*;
        let shadows = || op.operands().into_iter().map(|operand| self.or_itself(b, operand)).collect::<Vec<_>>();
        let again = || Some(b.value(kind, &shadows(), &result.shape().with_element(Element::I64)));
        match kind {
            Barrier => Some(self.shadows[&op.operand(result.index())]),
            Broadcast { .. } | Reshape | Transpose { .. } | Reverse { .. } | Slice(_) | Pad(_) => again(),
            Concatenate { .. } | DynamicSlice { .. } | DynamicUpdateSlice | Gather(_) => again(),
            _ => None,
        }
    }

    /// Indices and conditions stay as they are.
    fn or_itself(&self, b: &Builder, value: Value) -> Value {
        let blank = || if value.is_inexact() { filled(b, &value.dims(), NONE) } else { value };
        self.shadows.get(&value).copied().unwrap_or_else(blank)
    }

    /// For each element of a result, the least origin among those that it is computed from.
    fn inherited(&self, b: &Builder, op: Op, kind: &Kind, dims: &[i64]) -> Value {
        let (shadow, shape) = (|index| self.or_itself(b, op.operand(index)), Shape::new(dims, Element::I64));
        match kind {
            Kind::Select => return b.value(kind, &[op.operand(0), shadow(1), shadow(2)], &shape),
            Kind::ReduceWindow(window) if op.result_count() == 1 && op.operand(0).is_inexact() => {
                let least = b.combiner(BinaryOp::Min, Element::I64);
                return b.reduce_window(&[shadow(0)], &[shadow(1)], window.clone(), least)[0];
            }
            Kind::Scatter(scatter) if op.result_count() == 1 => {
                let overwrites = op.body().returned() == [op.body().argument(1)];
                let combine = b.region(&[Shape::scalar(Element::I64).ty(); 2], |b, x| {
                    vec![if overwrites { x[1] } else { b.min(x[0], x[1]) }]
                });
                return b.scatter(&[shadow(0)], op.operand(1), &[shadow(2)], scatter.clone(), combine)[0];
            }
            _ => {}
        }
        let is_aligned = op.result(0).dims() == dims;
        let spread = |(index, input): (usize, Value)| {
            let shadow = *self.shadows.get(&input)?;
            let target = |axis: usize| {
                let fate = (is_aligned && index < op.operand_count()).then(|| op.fate(kind, index, axis));
                if let Some(Fate::Same(at)) = fate { Some(at) } else { None }
            };
            let kept: Vec<usize> = (0..input.rank()).filter_map(target).collect();
            Some(b.broadcast(least_along(b, shadow, |axis| target(axis).is_none()), dims, &kept))
        };
        let spread: Vec<Value> = op.inputs().into_iter().enumerate().filter_map(spread).collect();
        spread.into_iter().reduce(|x, y| b.min(x, y)).unwrap_or_else(|| filled(b, dims, NONE))
    }

    /// Rebuilds a loop or a branch with the shadows and the state as further results.
    fn control(&mut self, op: Op, state: &mut Vec<Value>) {
        let is_loop = op.kind() == Kind::While;
        let added = [self.of_all(&op.operands()), state.clone()].concat();
        let mut operands = op.operands();
        if is_loop {
            let (body, carries) = (op.loop_body(), op.loop_body().arguments());
            added.iter().for_each(|value| _ = op.body().add_argument(value.ty(), op.loc()));
            let arguments: Vec<Value> = added.iter().map(|value| body.add_argument(value.ty(), op.loc())).collect();
            let (ops, mut inner) = (body.body_ops(), self.adopt(&carries, arguments));
            let b = Builder::at_start(body, op.loc());
            inner[0] = b.add(inner[0], b.index(1));
            self.finish(body, ops, inner);
            operands.extend(added);
        } else {
            op.blocks().into_iter().for_each(|branch| self.finish(branch, branch.body_ops(), state.clone()));
        }
        let types = types_of(&op.blocks().last().expect("a body").returned());
        let regions: Vec<Region> = op.regions().into_iter().map(Region::take).collect();
        let mut results = Builder::before(op).op(op.name(), &operands, &types, &op.attrs(), &regions).results();
        let further = results.split_off(op.result_count());
        *state = self.adopt(&results, further);
        op.replace_with(&results);
    }

    /// Takes the shadows of `values` from the front of `further`, and gives the rest.
    fn adopt(&mut self, values: &[Value], further: Vec<Value>) -> Vec<Value> {
        let mut further = further.into_iter();
        self.shadows.extend(values.iter().copied().filter(|&value| is_tracked(value)).zip(further.by_ref()));
        further.collect()
    }

    fn finish(&mut self, block: Block, ops: Vec<Op>, mut state: Vec<Value>) {
        ops.into_iter().for_each(|op| self.op(op, &mut state));
        block.terminator().set_operands(&[block.returned(), self.of_all(&block.returned()), state].concat());
    }
}

pub fn filled(b: &Builder, dims: &[i64], origin: i64) -> Value {
    b.full_int(&Shape::new(dims, Element::I64), origin)
}

fn least_along(b: &Builder, shadow: Value, is_reduced: impl Fn(usize) -> bool) -> Value {
    let kept: Vec<usize> = (0..shadow.rank()).filter(|&axis| !is_reduced(axis)).collect();
    let axes = other_axes(shadow.rank(), &kept);
    if axes.is_empty() { shadow } else { b.reduce_with(BinaryOp::Min, shadow, b.index(NONE), &axes) }
}

/// Which elements are finite, and which are NaN.
fn classify(b: &Builder, x: Value) -> [Value; 2] {
    if !x.element().is_complex() {
        return [b.is_finite(x), b.is_nan(x)];
    }
    let (real, imaginary) = (classify(b, b.real(x)), classify(b, b.imag(x)));
    [b.and(real[0], imaginary[0]), b.or(real[1], imaginary[1])]
}
