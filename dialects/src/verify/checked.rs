//! The op under verification, with accessors that explain what is missing or of the wrong kind.

use std::ops::Deref;

use super::{Verdict, require};
use crate::error::counted;
use crate::ir::{Attr, DYNAMIC, Element, Op, Shape, Type, Value};
use crate::op;
use crate::ops::{Record, enum_value, types_of};

pub struct Checked(Op);

impl Deref for Checked {
    type Target = Op;

    fn deref(&self) -> &Op {
        &self.0
    }
}

pub fn is_quantized(ty: Type) -> bool {
    ty.element_type().as_element().is_none() && ty.element_type().to_string().starts_with("!quant.")
}

/// Quantized elements stand for real numbers, and are checked as `f32`.
pub fn shape_of(ty: Type) -> Verdict<Shape> {
    match (ty.shape(), ty.dims()) {
        (Some(shape), _) => Ok(shape),
        (None, Some(dims)) if ty.is_tensor() && is_quantized(ty) => Ok(Shape::new(&dims, Element::F32)),
        (None, Some(_)) if ty.is_tensor() => Err(format!("uses {ty}, but {} is no StableHLO type", ty.element_type())),
        _ if ty.is_tensor() => Err(format!("uses {ty}, but StableHLO needs the rank of every tensor")),
        _ => Err(format!("needs a tensor, not {ty}")),
    }
}

pub fn size_fits(a: i64, b: i64) -> bool {
    a == b || a == DYNAMIC || b == DYNAMIC
}

pub fn dims_fit(a: &[i64], b: &[i64]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| size_fits(a, b))
}

pub fn shapes_fit(a: &Shape, b: &Shape) -> bool {
    a.element == b.element && dims_fit(&a.dims, &b.dims)
}

pub fn types_fit(a: &[Type], b: &[Type]) -> bool {
    let fit = |(&a, &b): (&Type, &Type)| {
        a == b
            || matches!((a.as_tuple(), b.as_tuple()), (Some(a), Some(b)) if types_fit(&a, &b))
            || matches!((shape_of(a), shape_of(b)), (Ok(a), Ok(b)) if shapes_fit(&a, &b))
    };
    a.len() == b.len() && a.iter().zip(b).all(fit)
}

/// The dimensions that all of `shapes` share, each as static as any of them has it.
pub fn common_dims(what: &str, shapes: &[Shape]) -> Verdict<Vec<i64>> {
    let Some(first) = shapes.first() else { return Err(format!("needs at least one of its {what}")) };
    let mut dims = first.dims.clone();
    for shape in shapes {
        require!(
            dims_fit(&dims, &shape.dims),
            "needs {what} of one shape, but has {} and {shape}",
            first.with_dims(&dims)
        );
        dims.iter_mut().zip(&shape.dims).for_each(|(known, &size)| *known = size.max(*known));
    }
    Ok(dims)
}

/// Axes as they were written: the decoder wraps negative ones.
pub fn signed(axes: &[usize]) -> Vec<i64> {
    axes.iter().map(|&axis| axis as i64).collect()
}

/// Each of `axes` is below `rank`, and none is repeated.
pub fn distinct_axes(what: &str, axes: &[usize], rank: usize) -> Verdict {
    let mut seen = vec![false; rank];
    for &axis in axes {
        require!(axis < rank, "has axis {} in {what}, which is out of range for rank {rank}", axis as i64);
        require!(!std::mem::replace(&mut seen[axis], true), "repeats axis {axis} in {what} {:?}", signed(axes));
    }
    Ok(())
}

pub fn sorted_axes(what: &str, axes: &[usize], rank: usize) -> Verdict {
    distinct_axes(what, axes, rank)?;
    require!(axes.is_sorted(), "needs {what} in rising order, not {axes:?}");
    Ok(())
}

/// A size computed without overflow, if it is one that a tensor could have.
pub fn bounded(size: i128) -> Verdict<i64> {
    require!(size.abs() <= 1 << 48, "has sizes that overflow: they add up to {size}");
    Ok(size as i64)
}

pub fn list(types: &[Type]) -> String {
    format!("({})", types.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
}

/// The elements of a short integer constant.
pub fn constant_ints(value: Value) -> Option<Vec<i64>> {
    let op = value.defining_op().filter(|op| matches!(op.name(), op::CONSTANT | "arith.constant"))?;
    op.ints_attr("value")
}

impl Checked {
    pub fn new(op: Op) -> Verdict<Self> {
        for ty in types_of(&op.operands()).into_iter().chain(op.result_types()).filter(|ty| ty.is_tensor()) {
            shape_of(ty)?;
        }
        Ok(Self(op))
    }

    pub fn result_arity(&self, count: usize) -> Verdict {
        require!(self.result_count() == count, "must have {}, not {}", counted(count, "result"), self.result_count());
        Ok(())
    }

    pub fn input_list(&self) -> Verdict<Vec<Shape>> {
        self.operands().into_iter().map(|operand| shape_of(operand.ty())).collect()
    }

    pub fn output_list(&self) -> Verdict<Vec<Shape>> {
        self.result_types().into_iter().map(shape_of).collect()
    }

    pub fn inputs<const N: usize>(&self) -> Verdict<[Shape; N]> {
        self.input_list()?
            .try_into()
            .map_err(|_| format!("takes {}, not {}", counted(N, "operand"), self.operand_count()))
    }

    pub fn output(&self) -> Verdict<Shape> {
        self.result_arity(1)?;
        shape_of(self.result(0).ty())
    }

    /// The one result has these dimensions and this element type.
    pub fn gives(&self, dims: &[i64], element: Element) -> Verdict {
        self.gives_all(&[Shape::new(dims, element)])
    }

    /// The one result has the first operand's element type, and the dimensions that the op's view infers.
    pub fn gives_inferred(&self) -> Verdict {
        let operand = shape_of(self.operand(0).ty())?;
        self.gives(&self.kind().result_dims(std::slice::from_ref(&operand.dims)).unwrap_or_default(), operand.element)
    }

    pub fn gives_all(&self, expected: &[Shape]) -> Verdict {
        self.result_arity(expected.len())?;
        for (declared, expected) in self.output_list()?.iter().zip(expected) {
            require!(shapes_fit(declared, expected), "gives {expected} here, but its result is declared as {declared}");
        }
        Ok(())
    }

    pub fn required<T>(&self, name: &str, kind: &str, decode: impl Fn(Attr) -> Option<T>) -> Verdict<T> {
        self.optional(name, kind, decode)?.ok_or_else(|| format!("needs the attribute '{name}'"))
    }

    pub fn optional<T>(&self, name: &str, kind: &str, decode: impl Fn(Attr) -> Option<T>) -> Verdict<Option<T>> {
        let wrong = |attr: Attr| format!("needs {kind} for '{name}', not {:.100}", attr.to_string());
        self.attr(name).map(|attr| decode(attr).ok_or_else(|| wrong(attr))).transpose()
    }

    pub fn int(&self, name: &str) -> Verdict<i64> {
        self.required(name, "an integer", Attr::as_int)
    }

    pub fn optional_ints(&self, name: &str) -> Verdict<Option<Vec<i64>>> {
        self.optional(name, "a list of integers", flat_ints)
    }

    pub fn ints(&self, name: &str) -> Verdict<Vec<i64>> {
        self.required(name, "a list of integers", flat_ints)
    }

    /// A list with one entry for each of `rank` axes.
    pub fn per_axis(&self, name: &str, rank: usize) -> Verdict<Vec<i64>> {
        let values = self.ints(name)?;
        require!(
            values.len() == rank,
            "needs {} in {name}, one for each axis, not {}",
            counted(rank, "number"),
            values.len()
        );
        Ok(values)
    }

    pub fn axis(&self, name: &str, rank: usize) -> Verdict<usize> {
        let axis = self.int(name)?;
        require!((0..rank as i64).contains(&axis), "has {name} {axis}, which is out of range for rank {rank}");
        Ok(axis as usize)
    }

    /// Distinct axes below `rank`.
    pub fn axes(&self, name: &str, rank: usize) -> Verdict<Vec<usize>> {
        let axes: Vec<usize> = self.ints(name)?.into_iter().map(|axis| axis as usize).collect();
        distinct_axes(name, &axes, rank)?;
        Ok(axes)
    }

    pub fn optional_flags(&self, names: &[&str]) -> Verdict {
        names.iter().try_for_each(|name| self.optional(name, "true or false", Attr::as_bool).map(drop))
    }

    /// The case of an attribute of the enum `kind`.
    pub fn case(&self, name: &str, kind: &str) -> Verdict<&'static str> {
        self.required(name, &format!("#stablehlo<{kind} ...>"), |attr| case_of(attr, kind))
    }

    pub fn record(&self, name: &str, kind: &str) -> Verdict<Record> {
        let decode = |attr| Record::from_attr(attr).filter(|record| record.name == kind);
        self.required(name, &format!("#stablehlo.{kind}<...>"), decode)
    }

    /// The argument and result types of a region.
    pub fn region_type(&self, index: usize) -> Verdict<(Vec<Type>, Vec<Type>)> {
        let [block] = self.region(index).blocks()[..] else { return Err("needs one block in each region".into()) };
        let last = block.ops().pop().filter(|last| last.name() == op::RETURN);
        let last = last.ok_or("needs each region to end with stablehlo.return")?;
        Ok((types_of(&block.arguments()), types_of(&last.operands())))
    }

    /// Region `index`, called `what`, has these argument and result types.
    pub fn region_is(&self, index: usize, what: &str, arguments: &[Type], results: &[Type]) -> Verdict {
        let (takes, returns) = self.region_type(index)?;
        require!(types_fit(&takes, arguments), "needs its {what} to take {}, not {}", list(arguments), list(&takes));
        require!(types_fit(&returns, results), "needs its {what} to return {}, not {}", list(results), list(&returns));
        Ok(())
    }
}

fn flat_ints(attr: Attr) -> Option<Vec<i64>> {
    attr.as_ints().filter(|_| attr.as_literal().is_none_or(|literal| literal.shape().rank() <= 1))
}

pub fn case_of(attr: Attr, kind: &str) -> Option<&'static str> {
    let is_of_kind = attr.as_opaque()?.1.starts_with(kind);
    enum_value(attr).filter(|case| is_of_kind && crate::syntax::enum_cases(kind).unwrap_or_default().contains(case))
}
