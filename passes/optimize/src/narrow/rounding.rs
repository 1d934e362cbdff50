//! Rounds a constant's floats to codes and scales.

use half::{bf16, f16};
use hloc_dialects::ir::{Element, Literal, Shape, Value};
use hloc_dialects::ops::Builder;
use hloc_dialects::ops::contraction::{Axis, offsets};

/// How many 4-bit weights share a scale.
const GROUP: i64 = 32;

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

/// A reshaping of a constant: each size, and whether one scale serves the whole axis.
#[derive(Clone, PartialEq)]
pub struct Layout(Vec<(i64, bool)>);

impl Layout {
    /// `summed` is in order of falling strides. The constant's first axis stays one, unless it is summed over.
    pub fn new(shape: &Shape, summed: &[Axis]) -> Option<Self> {
        let (mut axes, mut rest) = (vec![], shape.count());
        for axis in summed {
            let span = Some(axis.size * axis.strides[0]).filter(|&span| span > 0 && rest % span == 0)?;
            axes.extend([(rest / span, false), (axis.size, true)]);
            rest = axis.strides[0];
        }
        let (leading, _) = axes.first_mut()?;
        let rows = Some(shape.dims[0]).filter(|rows| *leading % rows == 0).unwrap_or(1);
        *leading /= rows;
        Some(Self([(rows, false)].into_iter().chain(axes).chain([(rest, false)]).collect()))
    }

    fn grouped(&self) -> Option<Self> {
        let at = self.0.iter().rposition(|&(size, is_shared)| is_shared && size % GROUP == 0)?;
        let mut axes: Vec<(i64, bool)> = self.0.iter().map(|&(size, _)| (size, false)).collect();
        axes.splice(at..=at, [(self.0[at].0 / GROUP, false), (GROUP, true)]);
        Some(Self(axes))
    }

    /// The places of the elements along the axes that are shared, or along the others.
    fn places(&self, shared: bool) -> Vec<i64> {
        let stride = |at: usize| self.0[at + 1..].iter().map(|axis| axis.0).product();
        let axes = (0..self.0.len()).filter(|&at| self.0[at].1 == shared);
        offsets(&axes.map(|at| Axis::new(self.0[at].0, vec![stride(at)])).collect::<Vec<_>>(), 0, 0)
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
}

impl Rounded {
    /// `None` where the form would save nothing, or cannot hold the values.
    pub fn new(weights: Literal, form: Form, layout: &Layout) -> Option<Self> {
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
            return Some(Self { codes, scales: None, layout: layout.clone(), group: None, bytes: 2 * shape.count() });
        }

        let grouped = layout.grouped().filter(|_| form == Form::Int4);
        let (group, layout) = (grouped.as_ref().map(|_| GROUP), grouped.unwrap_or(layout.clone()));
        let has_half_scales = group.is_some() && (1e-2..1e4).contains(&largest);
        let (starts, steps) = (layout.places(false), layout.places(true));
        // Scales of their own would outweigh so few weights.
        (steps.len() >= 8).then_some(())?;
        let (mut codes, mut scales, mut run) = (vec![0; shape.count() as usize], vec![], vec![]);
        for start in &starts {
            run.clear();
            run.extend(steps.iter().map(|step| weight(start + step)));
            // The largest of a group goes to the side that has one more code.
            let mut scale =
                if group.is_some() { extreme(&run) / NIBBLES.0 } else { extreme(&run).abs() / form.largest_byte() };
            if has_half_scales {
                scales.extend(f16::from_f32(scale).to_le_bytes());
                scale = f16::from_f32(scale).to_f32();
            } else {
                scales.extend(scale.to_le_bytes());
            }
            let range = if group.is_some() { NIBBLES } else { (-form.largest_byte(), form.largest_byte()) };
            steps
                .iter()
                .zip(&run)
                .for_each(|(step, &x)| codes[(start + step) as usize] = code(x, scale, range) as i8 as u8);
        }
        let (rows, element) = (layout.0[0].0, if has_half_scales { Element::F16 } else { Element::F32 });
        Some(Self {
            bytes: shape.count() / if group.is_some() { 2 } else { 1 } + scales.len() as i64,
            codes: Literal::from_bytes(&shape.with_element(Element::I8), &codes),
            scales: Some(Literal::from_bytes(&Shape::new(&[rows, starts.len() as i64 / rows], element), &scales)),
            layout,
            group,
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

fn code(x: f32, scale: f32, (least, most): (f32, f32)) -> f32 {
    // Adding this leaves no bits after the point, with no call of the C library.
    const ROUNDER: f32 = 12_582_912.0;
    if scale == 0.0 { 0.0 } else { (x / scale).clamp(least, most) + ROUNDER - ROUNDER }
}

fn extreme(run: &[f32]) -> f32 {
    run.iter().fold(0.0, |extreme, &x| if x.abs() > extreme.abs() { x } else { extreme })
}
