//! What the rules are written with: arrays that know their live sizes, masks, and checks.

use hloc_common::sizes::Failure;
use hloc_dialects::ir::Attr;
use hloc_dialects::ir::{Element, Op, Shape, Type, Value};
use hloc_dialects::keys;
use hloc_dialects::op;
use hloc_dialects::ops::{Builder, Gather, Padding, other_axes};
use hloc_dialects::{Error, Result, limits, refuse};

use super::formula::{Atoms, Size};
use super::{Bounder, stated_bounds};

/// A tensor with room for its largest sizes. What lies beyond the live ones may be anything.
#[derive(Clone)]
pub struct Array {
    pub value: Value,
    pub sizes: Vec<Size>,
}

impl Array {
    pub fn sized_axes(&self) -> Vec<usize> {
        (0..self.sizes.len()).filter(|&axis| self.sizes[axis].varies()).collect()
    }

    pub fn with(&self, value: Value) -> Self {
        Self { value, sizes: self.sizes.clone() }
    }

    pub fn resized(&self, value: Value, axis: usize, size: Size) -> Self {
        let mut array = self.with(value);
        array.sizes[axis] = size;
        array
    }
}

/// The op being replaced, and a builder in front of it.
pub struct Site<'a> {
    pub b: Builder,
    pub op: Op,
    pub all: &'a Bounder,
    pub atoms: &'a Atoms,
}

impl<'a> Site<'a> {
    pub fn new(all: &'a Bounder, op: Op) -> Self {
        Self { b: Builder::before(op), op, all, atoms: &all.atoms }
    }

    pub fn name(&self) -> &'static str {
        self.op.str_attr("call_target_name").unwrap_or(self.op.name())
    }

    pub fn operand(&self, index: usize) -> Array {
        self.all.array(self.op.operand(index))
    }

    pub fn operands(&self) -> Vec<Array> {
        self.op.operands().into_iter().map(|x| self.all.array(x)).collect()
    }

    pub fn numbers(&self, index: usize) -> Result<Vec<Size>> {
        let x = self.op.operand(index);
        if self.all.is_sized(x) || x.shape().count() > 256 || x.is_inexact() {
            refuse!(self.op, "{} needs operand {index} to be a short list of integers", self.name());
        }
        Ok(self.all.numbers(x))
    }

    pub fn constants(&self, sizes: &[Size], what: &str) -> Result<Vec<i64>> {
        sizes.iter().map(Size::constant).collect::<Option<_>>().ok_or_else(|| self.unsupported(what))
    }

    pub fn unsupported(&self, what: &str) -> Error {
        Error::at(self.op.loc(), format!("{} needs {what} known at compile time", self.name()))
            .note("fix the size that it comes from with --shape, as in 0=8x128")
    }

    pub fn require(&self, holds: &Size, failure: Failure) -> Result<()> {
        match holds.constant() {
            Some(0) => refuse!(self.op, "no sizes in the ranges given suit this {}", self.name()),
            Some(_) => {}
            None if self.atoms.is_from_data(holds) => {
                let fail =
                    |b: &Builder| b.op(op::FAIL, &[], &[], &[("status", Attr::int(failure as i64))], &[]).results();
                self.b.if_else(self.b.eq(self.all.plain(&self.b, holds), self.b.index(0)), fail, |_| Vec::new());
            }
            None => self.all.checks.borrow_mut().push((holds.clone(), failure)),
        }
        Ok(())
    }

    pub fn require_at_most(&self, x: &Size, y: &Size) -> Result<()> {
        self.require(&self.atoms.at_most(x, y), Failure::OutOfRange)
    }

    /// Requires two sizes to be equal, and gives the one that more is known of.
    pub fn agree(&self, x: &Size, y: &Size) -> Result<Size> {
        let (x, y) = (self.atoms.canonical(x), self.atoms.canonical(y));
        self.require(&self.atoms.equal(&x, &y), Failure::Mismatch)?;
        self.atoms.join(&x, &y);
        let vagueness = |size: &Size| (size.varies(), self.atoms.is_from_data(size));
        Ok(self.atoms.canonical(if vagueness(&y) < vagueness(&x) { &y } else { &x }))
    }

    pub fn common_sizes(&self, arrays: &[Array]) -> Result<Vec<Size>> {
        let rank = arrays.iter().map(|x| x.sizes.len()).max().unwrap_or(0);
        let mut full = arrays.iter().filter(|x| x.sizes.len() == rank);
        let first = full.next().map_or(Vec::new(), |x| x.sizes.clone());
        full.try_fold(first, |sizes, x| sizes.iter().zip(&x.sizes).map(|(a, b)| self.agree(a, b)).collect())
    }

    /// Makes numbers the sizes of a result: they are checked, and bounded if they come from data.
    pub fn admit(&self, result: Value, sizes: &[Size]) -> Result<Vec<Size>> {
        let (stated, bounds) = (result.dims(), stated_bounds(result.ty()));
        let admit = |(axis, size): (usize, &Size)| {
            if let Some(&fixed) = stated.get(axis).filter(|&&fixed| fixed >= 0) {
                return self.agree(size, &fixed.into());
            }
            let is_from_data = self.atoms.is_from_data(size);
            let cap = bounds.get(axis).copied().flatten().or(self.all.max_size.filter(|_| is_from_data));
            if cap.is_none() && is_from_data && self.atoms.bound(size) >= i32::MAX.into() {
                let error =
                    Error::at(self.op.loc(), format!("{} has a size that depends on data, and no bound", self.name()));
                return Err(error.note("give the most that it can be, as in --max-size 1024"));
            }
            let cap = cap.map_or(size.clone(), Size::from);
            let fits = self.atoms.min(&self.atoms.at_most(&0.into(), size), &self.atoms.at_most(size, &cap));
            self.require(&fits, Failure::OutOfRange)?;
            Ok(self.atoms.max(&self.atoms.min(size, &cap), &0.into()))
        };
        let sizes: Vec<Size> = sizes.iter().enumerate().map(admit).collect::<Result<_>>()?;
        self.check_room(&sizes).map(|()| sizes)
    }

    /// The sizes that a type states must be those that were worked out.
    pub fn as_declared(&self, ty: Type, mut x: Array) -> Result<Array> {
        for (size, stated) in x.sizes.iter_mut().zip(ty.dims().unwrap_or_default()) {
            *size = if stated >= 0 { self.agree(size, &stated.into())? } else { self.atoms.canonical(size) };
        }
        Ok(self.fitted(x.value, &x.sizes))
    }

    pub fn check_room(&self, sizes: &[Size]) -> Result<()> {
        let at_bounds = |problem| Error::at(self.op.loc(), format!("at its largest sizes, {problem}"));
        limits::check_shape(&self.dims(sizes), 8).map_err(at_bounds)
    }

    /// There is room for one element even where none is ever live.
    pub fn dims(&self, sizes: &[Size]) -> Vec<i64> {
        sizes.iter().map(|size| size.constant().unwrap_or_else(|| self.atoms.bound(size).max(1))).collect()
    }

    /// Cuts or pads a tensor to these dimensions.
    pub fn room(&self, x: Value, dims: &[i64]) -> Value {
        let kept: Vec<i64> = x.dims().into_iter().zip(dims).map(|(own, &wanted)| own.min(wanted)).collect();
        let (none, high) = (vec![0; dims.len()], dims.iter().zip(&kept).map(|(wanted, kept)| wanted - kept).collect());
        if x.dims() == dims {
            return x;
        }
        let cut = self.b.slice(x, &none, &kept);
        self.b.pad(cut, self.b.scalar(x.element(), 0.0), Padding { low: none.clone(), high, interior: none })
    }

    pub fn room_along(&self, x: Value, axis: usize, size: i64) -> Value {
        let mut dims = x.dims();
        dims[axis] = size;
        self.room(x, &dims)
    }

    pub fn fitted(&self, x: Value, sizes: &[Size]) -> Array {
        Array { value: self.room(x, &self.dims(sizes)), sizes: sizes.to_vec() }
    }

    /// The operands with the sizes that they must share. Scalars stay.
    pub fn alike(&self, arrays: &[Array]) -> Result<Vec<Array>> {
        let sizes = self.common_sizes(arrays)?;
        Ok(arrays.iter().map(|x| if x.sizes.is_empty() { x.clone() } else { self.fitted(x.value, &sizes) }).collect())
    }

    /// Gives two axes the size that they must share.
    pub fn pair(&self, (x, first): (&mut Array, usize), (y, second): (&mut Array, usize)) -> Result<()> {
        let size = self.agree(&x.sizes[first], &y.sizes[second])?;
        for (array, axis) in [(x, first), (y, second)] {
            array.sizes[axis] = size.clone();
            *array = self.fitted(array.value, &array.sizes);
        }
        Ok(())
    }

    /// A tensor of integers like `model`, filled with a size.
    pub fn like(&self, model: Value, size: &Size) -> Value {
        self.b.broadcast_to(self.b.convert(self.all.value(&self.b, size), model.element()), &model.dims())
    }

    /// `0, 1, ...` up to the bound of `size`.
    pub fn positions(&self, size: &Size) -> Value {
        self.iota(&self.dims(std::slice::from_ref(size)), 0)
    }

    pub fn iota(&self, dims: &[i64], axis: usize) -> Value {
        self.b.iota(&Shape::new(dims, if dims[axis] < 1 << 30 { Element::I32 } else { Element::I64 }), axis)
    }

    pub fn is_live(&self, dims: &[i64], axis: usize, size: &Size) -> Value {
        let positions = self.iota(&dims[axis..=axis], 0);
        self.b.broadcast(self.b.lt(positions, self.like(positions, size)), dims, &[axis])
    }

    /// `x` with the scalar `fill` wherever it is dead along these axes.
    pub fn mask(&self, x: &Array, axes: &[usize], fill: Value) -> Value {
        let (b, dims) = (&self.b, x.value.dims());
        axes.iter().filter(|&&axis| x.sizes[axis].varies()).fold(x.value, |value, &axis| {
            let fill = b.broadcast_to(b.convert(fill, value.element()), &dims);
            let masked = b.select(self.is_live(&dims, axis, &x.sizes[axis]), value, fill);
            masked.made_by(op::SELECT).into_iter().for_each(|op| op.set(keys::MASK, ()));
            masked
        })
    }

    pub fn zeroed(&self, x: &Array, axes: &[usize]) -> Value {
        self.mask(x, axes, self.b.scalar(x.value.element(), 0.0))
    }

    /// Keeps dead elements out of derivatives, which sum where an op repeats, and move elements the other way.
    pub fn sealed(&self, x: Array) -> Array {
        let matters = self.all.is_differentiated && x.value.is_inexact() && x.value.splat().is_none();
        if matters { x.with(self.zeroed(&x, &x.sized_axes())) } else { x }
    }

    /// Integers of any type as `i32` or `i64`.
    pub fn signed(&self, x: Value) -> Value {
        let b = &self.b;
        match x.element() {
            Element::I32 | Element::I64 => x,
            Element::U64 => b.convert(b.min(x, b.like_int(x, i64::MAX)), Element::I64),
            _ => b.convert(x, Element::I64),
        }
    }

    pub fn clamp(&self, x: Value, most: &Size) -> Value {
        let x = self.signed(x);
        self.b.clamp(self.b.like_int(x, 0), x, self.like(x, most))
    }

    /// The elements of `x` at these positions of one axis, which are kept among the live ones.
    pub fn along(&self, x: &Array, axis: usize, positions: Value) -> Value {
        let mut slice_sizes = x.value.dims();
        if std::mem::replace(&mut slice_sizes[axis], 1) == 0 {
            return self.room_along(x.value, axis, positions.dims()[0]);
        }
        let gather = Gather {
            offset_dims: other_axes(slice_sizes.len(), &[axis]),
            collapsed_slice_dims: vec![axis],
            start_index_map: vec![axis],
            index_vector_dim: 1,
            slice_sizes,
            ..Gather::default()
        };
        self.b.gather(x.value, self.clamp(positions, &(&x.sizes[axis] - 1)), gather)
    }
}
