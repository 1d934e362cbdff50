//! Lays constant codes and sides out in panels.

use hloc_common::contract::holds_many_nibbles;
use hloc_common::ranges::Range;
use hloc_dialects::ir::{Element, Literal, Op, Shape, Value};
use hloc_dialects::op;
use hloc_dialects::ops::contraction::{ceil_div, count, offsets};
use hloc_dialects::ops::narrow::{LONG_RUN, Limits, MIDDLE_CODE, Packing, Roles, SHORT_RUN};
use hloc_dialects::ops::{Builder, Kind};

/// A constant, or the layer of a constant stack that a loop has reached.
#[derive(Clone, Copy)]
pub struct Stored {
    pub literal: Literal,
    constant: Value,
    layer: Option<Value>,
}

impl Stored {
    pub fn of(value: Value) -> Option<Self> {
        let is_layer =
            |source: Value| value.rank() > 1 && value.dims()[0] == 1 && value.dims()[1..] == source.dims()[1..];
        let slice = value.defining_op().filter(|op| matches!(op.kind(), Kind::DynamicSlice { .. }));
        let slice = slice.filter(|slice| is_layer(slice.operand(0)));
        let constant = slice.map_or(value, |slice| slice.operand(0));
        let nibbles = constant
            .made_by(op::CONVERT)
            .and_then(|op| op.operand(0).defining_op().filter(|&op| holds_many_nibbles(op)));
        let literal = nibbles.map_or(constant, |op| op.result(0)).literal().filter(|literal| !literal.is_splat())?;
        Some(Self { literal, constant, layer: slice.map(|slice| slice.operand(1)) })
    }

    pub fn is_whole(self) -> bool {
        self.layer.is_none()
    }

    /// Whether its integers fit in four bits, and if so whether they need a sign.
    pub fn nibbles(self) -> Option<bool> {
        let (element, bytes) = (self.literal.element(), self.literal.bytes());
        let fits =
            |bias: u8| bytes.chunks(1 << 12).all(|part| part.iter().fold(0, |all, x| all | x.wrapping_add(bias)) < 16);
        match element {
            Element::I4 | Element::U4 => Some(element.is_signed()),
            Element::I8 if fits(8) => Some(true),
            Element::I8 | Element::U8 if fits(0) => Some(false),
            _ => None,
        }
    }

    /// The least and the largest of its codes, if they are bytes.
    pub fn range(self) -> Option<Range> {
        let whole = matches!(self.literal.element(), Element::I8 | Element::U8)
            .then(|| Range::of_type(self.literal.element()))?;
        let (bytes, shift) = (self.literal.bytes(), whole.low as u8);
        let ends = |(low, high): (u8, u8), byte: &u8| (low.min(byte ^ shift), high.max(byte ^ shift));
        let (low, high) = bytes.iter().fold((u8::MAX, 0), ends);
        Some(Range { low: whole.low + i128::from(low), high: whole.low + i128::from(high) })
    }

    /// `fill` lays out each layer, from its bytes to `size` new ones. `b` is at the use.
    fn rearranged(self, b: &Builder, size: i64, fill: impl Fn(&[u8], &mut [u8])) -> Value {
        let (element, bytes) = (self.literal.element(), self.literal.bytes());
        let layers = if self.layer.is_some() { self.constant.dims()[0] } else { 1 };
        let mut packed = vec![0; (layers * size) as usize];
        let sources = bytes.chunks(bytes.len() / layers as usize);
        sources.zip(packed.chunks_mut(size as usize)).for_each(|(from, to)| fill(from, to));
        let shape = Shape::new(&[layers, size / element.bytes()], self.constant.element());
        let at_constant = Builder::before(self.constant.defining_op().expect("a constant is an op"));
        let whole = at_constant.constant(Literal::from_bytes(&shape, &packed));
        self.layer.map_or(whole, |layer| b.dynamic_slice(whole, &[layer, b.like_int(layer, 0)], &[1, shape.dims[1]]))
    }

    /// `buffer` addresses the codes from `start`.
    pub fn codes(self, b: &Builder, roles: &Roles, (buffer, start): (usize, i64), packing: Packing) -> Value {
        let (panel_bytes, word_bytes) = (packing.panel_bytes(roles), packing.word_bytes() as usize);
        let [columns, groups, within] =
            [roles.columns, roles.groups, roles.within].map(|axes| offsets(axes, buffer, 0));
        let size = count(roles.batch) * ceil_div(columns.len() as i64, packing.width) * panel_bytes;
        let words: Vec<(i64, &[i64])> =
            groups.iter().flat_map(|&group| within.chunks(packing.run as usize).map(move |run| (group, run))).collect();
        let shifts: Vec<i64> = (0..packing.run).map(|index| packing.bit_of(index)).collect();
        let (code_bytes, mask) = (self.literal.element().bytes(), u32::MAX >> (32 - packing.bits));
        let spare = if self.literal.element() == Element::I4 { 4 } else { 0 };
        self.rearranged(b, size, |from, to| {
            let code = |at: i64| match code_bytes {
                1 => ((from[at as usize] << spare) as i8 >> spare) as u32,
                2 => u16::from_le_bytes(from.as_chunks().0[at as usize]).into(),
                _ => u32::from_le_bytes(from.as_chunks().0[at as usize]),
            };
            let mut rows = to.chunks_exact_mut(packing.width as usize * word_bytes);
            for matrix in offsets(roles.batch, buffer, start) {
                for panel in columns.chunks(packing.width as usize) {
                    for (&(group, run), row) in words.iter().zip(&mut rows) {
                        for (column, bytes) in panel.iter().zip(row.chunks_exact_mut(word_bytes)) {
                            let mut word = 0;
                            for (step, shift) in run.iter().zip(&shifts) {
                                let stored = code(matrix + column + group + step).wrapping_add(packing.bias as u32);
                                word |= (stored & mask) << shift;
                            }
                            bytes.iter_mut().zip(word.to_le_bytes()).for_each(|(byte, part)| *byte = part);
                        }
                    }
                }
            }
        })
    }

    /// The [`Limits`] of the byte codes that `buffer` addresses from `start`.
    pub fn limits(self, b: &Builder, roles: &Roles, (buffer, start): (usize, i64), packing: Packing) -> Value {
        let [columns, groups, within] =
            [roles.columns, roles.groups, roles.within].map(|axes| offsets(axes, buffer, 0));
        let runs: Vec<(i64, &[i64])> = (offsets(roles.batch, buffer, start).into_iter())
            .flat_map(|matrix| groups.iter().map(move |group| matrix + group))
            .flat_map(|group| within.chunks((LONG_RUN * packing.run) as usize).map(move |run| (group, run)))
            .collect();
        self.rearranged(b, runs.len() as i64 * size_of::<Limits>() as i64, |from, to| {
            let square = |at: i64| {
                let code = from[at as usize].wrapping_add(packing.bias as u8);
                (i64::from(code) - MIDDLE_CODE).pow(2) as u32
            };
            for (&(group, run), to) in runs.iter().zip(to.chunks_mut(size_of::<Limits>())) {
                let mut largest = [[0; 2]; 3];
                for column in &columns {
                    let mut sums = [[0; 2]; 3];
                    for (index, step) in run.iter().enumerate() {
                        sums[index / (4 * SHORT_RUN as usize)][index / 2 % 2] += square(group + column + step);
                    }
                    sums[2] = [0, 1].map(|half| sums[0][half] + sums[1][half]);
                    let both = largest.as_flattened_mut().iter_mut().zip(sums.as_flattened());
                    both.for_each(|(largest, &sum)| *largest = sum.max(*largest));
                }
                let limits = Limits::new(largest).0.into_iter().flatten().flat_map(u16::to_le_bytes);
                to.iter_mut().zip(limits).for_each(|(byte, part)| *byte = part);
            }
        })
    }

    pub fn side(self, b: &Builder, roles: &Roles, place: (usize, i64), width: i64) -> Value {
        let bits = 8 * self.literal.element().bytes();
        let product = hloc_dialects::ops::narrow::Product::Float;
        let packing = Packing { product, width, bits, run: 1, bias: 0, is_signed: false };
        self.codes(b, &Roles { within: &[], ..*roles }, place, packing)
    }
}

/// Gives the 4-bit constants that nothing has packed a byte for each code, as `legalize` does for small ones.
pub fn widen_nibbles(constant: Op) {
    let literal = constant.result(0).literal().expect("a constant");
    for user in constant.result(0).uses().into_iter().map(|at| at.op) {
        let element = if literal.element().is_signed() { Element::I8 } else { Element::U8 };
        let bytes: Vec<u8> = literal.bytes().iter().map(|&code| literal.element().extend(code.into()) as u8).collect();
        let b = Builder::before(user);
        let stored = b.constant(Literal::from_bytes(&literal.shape().with_element(element), &bytes));
        user.replace_with(&[b.convert(stored, user.result(0).element())]);
    }
    constant.erase();
}
