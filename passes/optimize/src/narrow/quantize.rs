//! `quantize-weights`: applies `--quantize`, by writing each large constant weight as the ops that decode it.
//!
//! ```mlir
//! %w = stablehlo.constant dense<...> : tensor<64x512xf32>
//! // becomes
//! %w = stablehlo.multiply (stablehlo.convert %codes), (stablehlo.broadcast_in_dim %scales)
//! ```
//!
//! A weight is a constant that a dot or a convolution multiplies, or whose rows are looked up. Its first such use says
//! which of its axes are summed over, and scales are shared along those. 4-bit weights are
//! [balanced](super::balance) first.

use hloc_common::dead::erase_if_dead;
use hloc_dialects::ir::{Attr, Element, Literal, Op, Shape, Value};
use hloc_dialects::ops::contraction::{Axis, Contraction, merge};
use hloc_dialects::ops::{BinaryOp, Builder, Kind, UnaryOp};
use hloc_dialects::{Result, keys, op, refuse};
use rustc_hash::FxHashMap;

use super::balance::{Reader, readers};
use super::decoding::Place;
use super::layout::Layout;
use super::lookups::{rows_taken, take_rows};
use super::rounding::{Form, Rounded};
use crate::regions::ops_outside_kernels;

/// Smaller constants, such as a network's first filters, save little and cost the most accuracy.
const LEAST_WEIGHTS: i64 = 1 << 12;
/// How many activations may share a scale, best first. Language models have outliers that would swamp a whole row.
const ACTIVATION_GROUPS: [i64; 3] = [128, 64, 32];
/// Only a group with outliers needs the whole range of a byte. Smaller codes let x86 sum longer in 16 bits.
const MOST_MEAN_CODE: f64 = 16.0;

pub fn run(module: Op) -> Result<()> {
    let Some(name) = module.take(keys::QUANTIZE) else { return Ok(()) };
    let Some((form, rounds_activations)) = Form::parse(&name) else {
        refuse!(module, "`{name}` is no form of weights")
    };
    let ops = ops_outside_kernels(module);
    let products = ops.iter().flat_map(|&op| [1, 0].into_iter().find_map(|side| Product::of(op, side)));
    let products: Vec<Product> = products.collect();
    let by_op: FxHashMap<Op, &Product> = products.iter().map(|product| (product.op, product)).collect();
    let tables = ops.iter().filter(|op| op.name() == op::GATHER).filter_map(|&op| table_of(op));

    let (mut done, mut report) = (FxHashMap::default(), vec![]);
    let factors = products.iter().map(|product| (product.constant, product.layout.clone()));
    for (constant, layout) in factors.chain(tables.collect::<Vec<_>>()) {
        done.entry(constant).or_insert_with(|| {
            let is_table = constant.uses().iter().any(|at| at.op.name() == op::GATHER);
            // A token is only its row, which four bits would blur.
            let form = if is_table && form == Form::Int4 { Form::Int8 } else { form };
            let original = constant.literal().expect("a weight is a constant");
            let depth_of = |reader: &Reader| {
                let product = by_op.get(&reader.dot)?;
                product.depth.as_ref().filter(|_| product.side == reader.side && product.layout == layout)
            };
            let readers = readers(constant).filter(|all| all.iter().all(|reader| depth_of(reader).is_some()));
            let rounded = Rounded::new(original, form, &layout, readers.as_deref())?;
            if let Some((balance, readers)) = rounded.balance.as_ref().zip(readers) {
                readers.iter().for_each(|reader| balance.compensate(*reader, depth_of(reader).expect("checked")));
            }
            report.push(Attr::dictionary(&[("bytes", Attr::int(rounded.bytes)), ("original", original.attr())]));
            replace(constant, &rounded);
            Some((layout, rounded.group))
        });
    }
    for Product { op, side, constant, layout, .. } in products.into_iter().filter(|_| rounds_activations) {
        if let (Kind::Dot(dims), Some((chosen, group))) = (op.kind(), &done[&constant])
            && let Some(&axis) = [dims.rhs_contracting, dims.lhs_contracting][side].last().filter(|_| *chosen == layout)
        {
            op.set_operand(1 - side, round_activations(&Builder::before(op), op.operand(1 - side), axis, *group, form));
        }
    }
    module.set(keys::QUANTIZED, report);
    crate::simplify::simplify(module)
}

fn is_weight(value: Value) -> bool {
    let is_large = |literal: Literal| !literal.is_splat() && literal.count() as i64 >= LEAST_WEIGHTS;
    matches!(value.element(), Element::F32 | Element::F16 | Element::BF16) && value.literal().is_some_and(is_large)
}

fn table_of(gather: Op) -> Option<(Value, Layout)> {
    let table = rows_taken(gather).map(|_| gather.operand(0)).filter(|&table| is_weight(table))?;
    let row = Axis::new(table.shape().count() / table.dims()[0], vec![1]);
    Some((table, Layout::new(&table.shape(), &[row])?))
}

/// A dot or a convolution, and the constant behind its operand `side`.
struct Product {
    op: Op,
    side: usize,
    constant: Value,
    layout: Layout,
    /// The steps of its sum through the constant, in the op's order, if they are the same for every output.
    depth: Option<Vec<Axis>>,
}

impl Product {
    fn of(op: Op, side: usize) -> Option<Self> {
        let summed = match op.kind() {
            Kind::Dot(dims) => [dims.lhs_contracting, dims.rhs_contracting][side].clone(),
            Kind::Convolution(conv) if side == 1 => {
                [&conv.dims.kernel_spatial[..], &[conv.dims.kernel_input_feature]].concat()
            }
            _ => return None,
        };
        let factor = Some(op.operand(side)).filter(|x| x.element() == Element::F32)?;
        let (constant, mut sorted) = weight_behind(factor, &[], &summed)?;
        sorted.iter_mut().for_each(|axis| axis.strides[0] = axis.strides[0].abs());
        sorted.sort_by_key(|axis| -axis.strides[0]);
        let others: Vec<usize> = (0..factor.rank()).filter(|axis| !summed.contains(axis)).collect();
        let depth = weight_behind(factor, &others, &summed).map(|(_, depth)| depth);
        Some(Self { op, side, constant, layout: Layout::new(&constant.shape(), &merge(&sorted, 0..1))?, depth })
    }
}

/// The constant that `factor` shows, and its `summed` axes there. These and `others` must step evenly through it.
fn weight_behind(factor: Value, others: &[usize], summed: &[usize]) -> Option<(Value, Vec<Axis>)> {
    let (mut place, shape) = (Place { value: factor, layout: 0 }, factor.shape());
    let [axes, depth] = [others, summed]
        .map(|axes| axes.iter().map(|&axis| Axis::new(shape.dims[axis], vec![shape.strides()[axis]])).collect());
    let mut nest = Contraction { axes, depth, offsets: vec![0] };
    loop {
        place = place.behind_views(&mut nest);
        let Some(source) = place.value.defining_op().filter(|op| op.name() != op::CONSTANT) else { break };
        let is_layer = source.name() == op::DYNAMIC_SLICE && rows_taken(source).is_some();
        place.value = (is_layer || source.kind() == Kind::Convert).then(|| source.operand(0))?;
    }
    is_weight(place.value).then(|| (place.value, nest.select(&[place.layout]).depth))
}

/// Lookups take their rows before they decode them, and everything else reads the decoded whole.
fn replace(constant: Value, rounded: &Rounded) {
    let b = Builder::before(constant.defining_op().expect("a constant is an op"));
    let (codes, scales) = (b.constant(rounded.codes), rounded.scales.map(|scales| b.constant(scales)));
    let stand_for = |b: &Builder, old: Value, decoded: Value| {
        let widenings = old.uses().into_iter().map(|at| at.op).filter(|op| op.kind() == Kind::Convert);
        widenings.filter(|op| op.result(0).element() == Element::F32).for_each(|op| op.replace_with(&[decoded]));
        let narrowed = b.convert(decoded, old.element());
        old.replace_uses_with(narrowed);
        [old, narrowed].into_iter().for_each(erase_if_dead);
    };
    let lookups =
        constant.uses().into_iter().filter(|_| scales.is_none_or(|scales| scales.dims()[0] == constant.dims()[0]));
    for (op, rows) in lookups.filter(|at| at.index == 0).filter_map(|at| Some((at.op, rows_taken(at.op)?))) {
        let b = Builder::before(op);
        let operands = [&[codes], &op.operands()[1..]].concat();
        let codes = b.recreate(op, &operands, &[op.result(0).shape().with_element(codes.element()).ty()]).result(0);
        let scales = scales.map(|scales| take_rows(&b, scales, rows, op.name() == op::GATHER));
        stand_for(&b, op.result(0), rounded.decode(&b, codes, scales));
    }
    if let Some(op) = constant.defining_op().filter(|op| !op.is_erased()) {
        let b = Builder::before(op);
        stand_for(&b, constant, rounded.decode(&b, codes, scales));
    }
}

/// `x` as bytes times a scale for each group along `axis`. A NaN or an infinity makes its group's scale one too.
fn round_activations(b: &Builder, x: Value, axis: usize, weights_group: Option<i64>, form: Form) -> Value {
    let (mut dims, length) = (x.dims(), x.dims()[axis]);
    let group = weights_group.into_iter().chain(ACTIVATION_GROUPS).find(|group| length % group == 0).unwrap_or(length);
    dims.splice(axis..=axis, [length / group, group]);
    let grouped = b.reshape(x, &dims);
    let mut largest =
        b.reduce_with(BinaryOp::Max, b.abs(grouped), b.full(&Shape::scalar(x.element()), 0.0), &[axis + 1]);
    let most = f64::from(form.largest_byte());
    if form == Form::Int8 && weights_group.is_none() {
        let wider = b.sum(b.scale(b.abs(grouped), most / MOST_MEAN_CODE / group as f64), &[axis + 1]);
        largest = b.select(b.lt(wider, b.like(wider, f64::INFINITY)), b.max(largest, wider), largest);
    }
    let others: Vec<usize> = (0..dims.len()).filter(|&other| other != axis + 1).collect();
    let spread = |each: Value| b.broadcast(each, &dims, &others);
    let whole = b.unary(UnaryOp::RoundEven, b.mul(grouped, spread(b.div(b.like(largest, most), largest))));
    let mut bytes = b.convert(whole, Element::I8);
    if form == Form::Int7 {
        // It tells the kernel how small they are.
        bytes = b.clamp(b.like(bytes, -most), bytes, b.like(bytes, most));
    }
    b.reshape(b.mul(b.convert(bytes, x.element()), spread(b.scale(largest, 1.0 / most))), &x.dims())
}
