//! Evens out a weight along its sum before it is rounded to 4 bits: `x @ w` becomes `(x * f) @ (w / f)`.
//!
//! In a trained matrix, the weights of some inputs are much larger than the rest, and would set the step of each group
//! that they are in.

use hloc_dialects::ir::{Element, Literal, Op, Shape, Value};
use hloc_dialects::op;
use hloc_dialects::ops::contraction::{Axis, offsets};
use hloc_dialects::ops::{Builder, Kind};

use super::layout::Layout;
use super::lookups::{is_one_row, rows_taken, take_rows};

/// A factor is this power of the size of its input's weights. A half would be best if all inputs were as large, and one
/// if each added as much to the result.
const STRENGTH: f64 = 0.75;
/// The largest factor is one, so no activation overflows.
const LEAST_FACTOR: f64 = 1.0 / 256.0;
/// With fewer, the factors would be a large share of the bytes.
const LEAST_OUTPUTS: usize = 64;

/// A dot that multiplies a constant, or the layer of it that `layer` numbers.
#[derive(Clone, Copy)]
pub struct Reader {
    pub dot: Op,
    pub side: usize,
    layer: Option<Value>,
}

/// `None` if anything else sees the constant, which must then keep its values.
pub fn readers(constant: Value) -> Option<Vec<Reader>> {
    let (mut found, mut pending) = (vec![], vec![(constant, None, true)]);
    while let Some((value, layer, is_whole)) = pending.pop() {
        for at in value.uses() {
            match at.op.kind() {
                Kind::Dot(_) if at.op.operand(1 - at.index).element() == Element::F32 => {
                    found.push(Reader { dot: at.op, side: at.index, layer })
                }
                Kind::Convert if at.op.result(0).element().is_float() => {
                    pending.push((at.op.result(0), layer, is_whole))
                }
                Kind::Reshape | Kind::Transpose { .. } => pending.push((at.op.result(0), layer, false)),
                Kind::Slice(slice) if is_whole && is_one_row(&at.op.result(0).dims(), value) => {
                    let layer = Builder::before(at.op).full_int(&Shape::scalar(Element::I64), slice.starts[0]);
                    pending.push((at.op.result(0), Some(layer), false))
                }
                _ if is_whole && at.op.name() == op::DYNAMIC_SLICE => {
                    pending.push((at.op.result(0), Some(rows_taken(at.op)?), false))
                }
                _ => return None,
            }
        }
    }
    Some(found)
}

pub struct Balance {
    layout: Layout,
    /// One for each term of the sum, in each layer.
    pub factors: Vec<f32>,
    layers: i64,
}

impl Balance {
    pub fn new(weight: impl Fn(i64) -> f32, layout: &Layout, readers: &[Reader]) -> Option<Self> {
        let layers = if readers.iter().all(|reader| reader.layer.is_some()) { layout.rows() } else { 1 };
        let (starts, steps) = (layout.places(false), layout.places(true));
        let outputs = Some(starts.len() / layers as usize).filter(|&outputs| outputs >= LEAST_OUTPUTS)?;
        let (mut factors, mut squares) = (vec![], vec![]);
        for layer in starts.chunks(outputs) {
            // Each output has scales of its own, so each counts as much.
            let mut sizes = vec![0.0; steps.len()];
            for start in layer {
                squares.clear();
                squares.extend(steps.iter().map(|step| f64::from(weight(start + step)).powi(2)));
                let share = squares.iter().sum::<f64>().max(f64::MIN_POSITIVE).recip();
                sizes.iter_mut().zip(&squares).for_each(|(size, square)| *size += square * share);
            }
            let largest = sizes.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
            factors.extend(sizes.iter().map(|size| (size / largest).powf(STRENGTH / 2.0).max(LEAST_FACTOR) as f32));
        }
        Some(Self { layout: layout.clone(), factors, layers })
    }

    /// Which factor divides the weight at `place`. It adds up over the axes, as the places do.
    pub fn index(&self, place: i64) -> usize {
        let layer = place / (self.layout.count() / self.layers);
        (layer * self.factors.len() as i64 / self.layers + self.layout.term(place)) as usize
    }

    /// Multiplies the other operand of a dot, whose sum takes `depth` through the constant.
    pub fn compensate(&self, reader: Reader, depth: &[Axis]) {
        let Kind::Dot(dims) = reader.dot.kind() else { unreachable!("a reader is a dot") };
        let (b, x) = (Builder::before(reader.dot), reader.dot.operand(1 - reader.side));
        let terms: Vec<usize> = offsets(depth, 0, 0).into_iter().map(|place| self.index(place)).collect();
        let layers = self.factors.chunks(terms.len());
        let bits = layers.flat_map(|factors| terms.iter().map(|&term| factors[term].to_bits().into()));
        let shape = Shape::new(&[self.layers, terms.len() as i64], Element::F32);
        let mut factors = b.constant(Literal::from_bits(&shape, bits));
        if let Some(layer) = reader.layer.filter(|_| self.layers > 1) {
            factors = take_rows(&b, factors, layer, false);
        }
        let axes = &[dims.rhs_contracting, dims.lhs_contracting][reader.side];
        let factors = b.reshape(factors, &axes.iter().map(|&axis| x.dims()[axis]).collect::<Vec<_>>());
        reader.dot.set_operand(1 - reader.side, b.mul(x, b.broadcast(factors, &x.dims(), axes)));
    }
}
