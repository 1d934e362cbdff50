//! Builder methods that take a few ops each: rows, stacks, masks and zeros.

use super::{Builder, Padding};
use crate::ir::{Element, Value};

impl Builder {
    pub fn flatten(&self, x: Value) -> Value {
        self.reshape(x, &[x.shape().count()])
    }

    /// Joins tensors of one shape along a new axis.
    pub fn stack(&self, parts: &[Value], axis: usize) -> Value {
        let mut dims = parts[0].dims();
        dims.insert(axis, 1);
        self.concatenate(&parts.iter().map(|&part| self.reshape(part, &dims)).collect::<Vec<_>>(), axis)
    }

    /// `x` at one position of an axis, without that axis.
    pub fn take(&self, x: Value, axis: usize, position: i64) -> Value {
        let mut dims = x.dims();
        dims.remove(axis);
        self.reshape(self.slice_axis(x, axis, position, position + 1), &dims)
    }

    fn starts(&self, rank: usize, axis: usize, position: Value) -> Vec<Value> {
        (0..rank).map(|other| if other == axis { position } else { self.like_int(position, 0) }).collect()
    }

    /// [`take`](Self::take) at a position known only at run time.
    pub fn read_at(&self, x: Value, axis: usize, position: Value) -> Value {
        let mut dims = x.dims();
        dims[axis] = 1;
        let slice = self.dynamic_slice(x, &self.starts(dims.len(), axis, position), &dims);
        dims.remove(axis);
        self.reshape(slice, &dims)
    }

    pub fn write_at(&self, x: Value, axis: usize, position: Value, update: Value) -> Value {
        self.dynamic_update_slice(x, self.stack(&[update], axis), &self.starts(x.rank(), axis, position))
    }

    /// The real tensor with the memory of a complex one: it has one more axis, of size 2.
    pub fn interleave(&self, z: Value) -> Value {
        self.stack(&[self.real(z), self.imag(z)], z.rank())
    }

    pub fn deinterleave(&self, pairs: Value) -> Value {
        let axis = pairs.rank() - 1;
        self.complex(self.take(pairs, axis, 0), self.take(pairs, axis, 1))
    }

    /// Repeats one value per batch member over that member's entries.
    pub fn spread(&self, per_member: Value, dims: &[i64]) -> Value {
        self.broadcast(per_member, dims, &(0..per_member.rank()).collect::<Vec<_>>())
    }

    pub fn is_nan(&self, x: Value) -> Value {
        self.ne(x, x)
    }

    pub fn zeros(&self, like: Value) -> Value {
        self.like(like, 0.0)
    }

    pub fn scale(&self, x: Value, factor: f64) -> Value {
        self.mul(x, self.like(x, factor))
    }

    /// `x` where `mask` holds, and zero elsewhere.
    pub fn masked(&self, mask: Value, x: Value) -> Value {
        self.select(mask, x, self.zeros(x))
    }

    /// A conversion that also goes between real and complex types.
    pub fn cast(&self, x: Value, element: Element) -> Value {
        match (x.element().is_complex(), element.is_complex()) {
            (false, true) => {
                let real = self.convert(x, element.real());
                self.complex(real, self.zeros(real))
            }
            (true, false) => self.convert(self.real(x), element),
            _ => self.convert(x, element),
        }
    }

    /// The sum of the terms that are there.
    pub fn total(&self, terms: impl IntoIterator<Item = Option<Value>>) -> Option<Value> {
        terms.into_iter().flatten().reduce(|sum, term| self.add(sum, term))
    }

    pub fn pad_with_zeros(&self, x: Value, low: &[i64], high: &[i64]) -> Value {
        let padding = Padding { low: low.to_vec(), high: high.to_vec(), interior: vec![0; low.len()] };
        self.pad(x, self.scalar(x.element(), 0.0), padding)
    }

    pub fn pad_axis(&self, x: Value, axis: usize, low: i64, high: i64) -> Value {
        let only = |amount: i64| (0..x.rank()).map(|other| if other == axis { amount } else { 0 }).collect::<Vec<_>>();
        self.pad_with_zeros(x, &only(low), &only(high))
    }
}
