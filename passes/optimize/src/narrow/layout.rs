//! Which elements of a constant weight are summed together, and so may share a scale.

use hloc_dialects::ir::Shape;
use hloc_dialects::ops::contraction::{Axis, offsets};

/// A reshaping of a constant: each size, and whether one scale serves the whole axis.
#[derive(Clone, PartialEq)]
pub struct Layout(pub Vec<(i64, bool)>);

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

    pub fn rows(&self) -> i64 {
        self.0[0].0
    }

    pub fn count(&self) -> i64 {
        self.0.iter().map(|axis| axis.0).product()
    }

    /// The position of the element at `place` along the shared axes.
    pub fn term(&self, mut place: i64) -> i64 {
        let (mut term, mut unit) = (0, 1);
        for &(size, is_shared) in self.0.iter().rev() {
            if is_shared {
                term += place % size * unit;
                unit *= size;
            }
            place /= size;
        }
        term
    }

    pub fn grouped(&self, group: i64) -> Option<Self> {
        let at = self.0.iter().rposition(|&(size, is_shared)| is_shared && size % group == 0)?;
        let mut axes: Vec<(i64, bool)> = self.0.iter().map(|&(size, _)| (size, false)).collect();
        axes.splice(at..=at, [(self.0[at].0 / group, false), (group, true)]);
        Some(Self(axes))
    }

    /// The places of the elements along the axes that are shared, or along the others.
    pub fn places(&self, shared: bool) -> Vec<i64> {
        let stride = |at: usize| self.0[at + 1..].iter().map(|axis| axis.0).product();
        let axes = (0..self.0.len()).filter(|&at| self.0[at].1 == shared);
        offsets(&axes.map(|at| Axis::new(self.0[at].0, vec![stride(at)])).collect::<Vec<_>>(), 0, 0)
    }
}
