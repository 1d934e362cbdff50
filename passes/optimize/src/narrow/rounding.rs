//! Rounds a constant's floats to codes and scales.

use half::{bf16, f16};
use hloc_dialects::ir::{Element, Literal, Shape, Value};
use hloc_dialects::ops::Builder;

use super::balance::{Balance, Reader};
use super::layout::Layout;

/// How many 4-bit weights share a scale.
const GROUP: i64 = 32;
/// A balance mostly moves the squared error to where it matters less. It multiplies that of weights that were rounded
/// before, and those go without.
const MOST_BALANCED_ERROR: f64 = 1.25;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Float(Element),
    Int8,
    /// Bytes that leave a bit spare, so that sums of a few products fit in 16 bits.
    Int7,
    Int4,
}

impl Form {
    /// Also whether activations are rounded.
    pub fn parse(name: &str) -> Option<(Self, bool)> {
        let form = match name {
            "f16" => Self::Float(Element::F16),
            "bf16" => Self::Float(Element::BF16),
            "int8" | "w8a8" => Self::Int8,
            "w7a7" => Self::Int7,
            "int4" | "w4a8" => Self::Int4,
            _ => return None,
        };
        Some((form, name.starts_with('w')))
    }

    /// The largest code in a byte, of weights and of activations.
    pub fn largest_byte(self) -> f32 {
        if self == Self::Int7 { 63.0 } else { 127.0 }
    }
}

pub struct Rounded {
    /// In the shape of the constant.
    pub codes: Literal,
    /// A matrix, with a row for each index of the layout's first axis.
    pub scales: Option<Literal>,
    layout: Layout,
    /// The length of the groups, where a sum has several.
    pub group: Option<i64>,
    /// What it takes in an object.
    pub bytes: i64,
    /// What the weights were divided by, which their readers must make up for.
    pub balance: Option<Balance>,
}

impl Rounded {
    /// `None` where the form would save nothing, or cannot hold the values. Only `readers` allow a balance.
    pub fn new(weights: Literal, form: Form, layout: &Layout, readers: Option<&[Reader]>) -> Option<Self> {
        let (shape, bytes) = (weights.shape(), weights.bytes());
        let weight = |at: i64| match shape.element {
            Element::F16 => f16::from_le_bytes(bytes.as_chunks().0[at as usize]).to_f32(),
            Element::BF16 => bf16::from_le_bytes(bytes.as_chunks().0[at as usize]).to_f32(),
            _ => f32::from_le_bytes(bytes.as_chunks().0[at as usize]),
        };
        let largest = (0..shape.count()).map(|at| weight(at).abs().to_bits()).max().map(f32::from_bits)?;
        let most = if form == Form::Float(Element::F16) { f16::MAX.to_f32() } else { bf16::MAX.to_f32() };
        if largest.is_nan() || largest > most {
            tracing::warn!("a {shape} stays as it is, since it holds {largest}");
            return None;
        }
        if let Form::Float(element) = form {
            (element.bits() < shape.element.bits()).then_some(())?;
            let narrow = |x: f32| {
                if element == Element::F16 { f16::from_f32(x).to_le_bytes() } else { bf16::from_f32(x).to_le_bytes() }
            };
            let halves: Vec<[u8; 2]> = (0..shape.count()).map(|at| narrow(weight(at))).collect();
            let codes = Literal::from_bytes(&shape.with_element(element), halves.as_flattened());
            let (layout, bytes) = (layout.clone(), 2 * shape.count());
            return Some(Self { codes, scales: None, layout, group: None, bytes, balance: None });
        }

        let grouped = layout.grouped(GROUP).filter(|_| form == Form::Int4);
        let (group, shared) = (grouped.as_ref().map(|_| GROUP), grouped.unwrap_or(layout.clone()));
        let range = if group.is_some() { NIBBLES } else { (-form.largest_byte(), form.largest_byte()) };
        let runs = Runs { weight, starts: shared.places(false), steps: shared.places(true), range };
        // Scales of their own would outweigh so few weights.
        (runs.steps.len() >= 8).then_some(())?;
        let has_half_scales = group.is_some() && (1e-2..1e4).contains(&largest);
        let mut best = (runs.round(None, has_half_scales), None);
        if let Some(balance) = readers.filter(|_| group.is_some()).and_then(|all| Balance::new(weight, layout, all)) {
            let balanced = runs.round(Some(&balance), has_half_scales);
            if balanced.error < MOST_BALANCED_ERROR * best.0.error {
                best = (balanced, Some(balance));
            }
        }
        let (Codes { codes, scales, .. }, balance) = best;
        let (rows, element) = (shared.rows(), if has_half_scales { Element::F16 } else { Element::F32 });
        let sides = scales.len() + balance.as_ref().map_or(0, |balance| size_of_val(&balance.factors[..]));
        Some(Self {
            bytes: shape.count() / if group.is_some() { 2 } else { 1 } + sides as i64,
            codes: Literal::from_bytes(&shape.with_element(Element::I8), &codes),
            scales: Some(Literal::from_bytes(&Shape::new(&[rows, runs.starts.len() as i64 / rows], element), &scales)),
            layout: shared,
            group,
            balance,
        })
    }

    /// The floats that the constant's codes and scales stand for, or that some of their rows do.
    pub fn decode(&self, b: &Builder, codes: Value, scales: Option<Value>) -> Value {
        let Some(scales) = scales else { return b.convert(codes, Element::F32) };
        let mut axes = self.layout.0.clone();
        axes[0].0 = scales.dims()[0];
        axes.retain(|axis| axis.0 != 1);
        let dims: Vec<i64> = axes.iter().map(|axis| axis.0).collect();
        let own: Vec<usize> = (0..axes.len()).filter(|&at| !axes[at].1).collect();
        let scales = b.reshape(b.convert(scales, Element::F32), &own.iter().map(|&at| dims[at]).collect::<Vec<_>>());
        let product = b.mul(b.convert(b.reshape(codes, &dims), Element::F32), b.broadcast(scales, &dims, &own));
        b.reshape(product, &codes.dims())
    }
}

const NIBBLES: (f32, f32) = (-8.0, 7.0);

/// The weights at `steps` from each start share a scale.
struct Runs<W> {
    weight: W,
    starts: Vec<i64>,
    steps: Vec<i64>,
    range: (f32, f32),
}

struct Codes {
    codes: Vec<u8>,
    scales: Vec<u8>,
    /// The sum of the squares, which is not finite if a scale overflowed.
    error: f64,
}

impl<W: Fn(i64) -> f32> Runs<W> {
    fn round(&self, balance: Option<&Balance>, has_half_scales: bool) -> Codes {
        let Self { weight, starts, steps, range } = self;
        let mut done = Codes { codes: vec![0; starts.len() * steps.len()], scales: vec![], error: 0.0 };
        let terms: Vec<usize> = steps.iter().map(|&step| balance.map_or(0, |balance| balance.index(step))).collect();
        let mut run = vec![];
        for &start in starts {
            let factors = balance.map_or(&[1.0][..], |balance| &balance.factors[balance.index(start)..]);
            run.clear();
            run.extend(steps.iter().zip(&terms).map(|(step, &term)| weight(start + step) / factors[term]));
            // The largest of a group goes to the side that has one more code.
            let mut scale = if *range == NIBBLES { extreme(&run) / range.0 } else { extreme(&run).abs() / range.1 };
            if has_half_scales {
                done.scales.extend(f16::from_f32(scale).to_le_bytes());
                scale = f16::from_f32(scale).to_f32();
            } else {
                done.scales.extend(scale.to_le_bytes());
            }
            for ((step, &term), &x) in steps.iter().zip(&terms).zip(&run) {
                let code = code(x, scale, *range);
                done.codes[(start + step) as usize] = code as i8 as u8;
                done.error += f64::from((code * scale - x) * factors[term]).powi(2);
            }
        }
        done
    }
}

fn code(x: f32, scale: f32, (least, most): (f32, f32)) -> f32 {
    // Adding this leaves no bits after the point, with no call of the C library.
    const ROUNDER: f32 = 12_582_912.0;
    if scale == 0.0 { 0.0 } else { (x / scale).clamp(least, most) + ROUNDER - ROUNDER }
}

fn extreme(run: &[f32]) -> f32 {
    run.iter().fold(0.0, |extreme, &x| if x.abs() > extreme.abs() { x } else { extreme })
}
