//! The ops of the `shape` and `tensor` dialects, on sizes that are known only at run time.

use hloc_common::sizes::Failure;
use hloc_dialects::Result;
use hloc_dialects::ir::{Attr, DYNAMIC, Element, Shape, Value};
use hloc_dialects::op;

use super::formula::Size;
use super::site::Site;

impl Site<'_> {
    fn list(&self, sizes: &[Size]) -> Value {
        let values: Vec<Value> = sizes.iter().map(|size| self.all.value(&self.b, size)).collect();
        if values.is_empty() { self.b.full(&Shape::new(&[0], Element::I64), 0.0) } else { self.b.stack(&values, 0) }
    }

    /// Stated sizes, with each `?` taken from the operands from `first` on.
    fn filled(&self, stated: Vec<i64>, first: usize) -> Result<Vec<Size>> {
        let mut given = first..self.op.operand_count();
        let size = |size| match (size == DYNAMIC).then(|| given.next()).flatten() {
            Some(operand) => Ok(self.numbers(operand)?.remove(0)),
            None => Ok(Size::from(size)),
        };
        stated.into_iter().map(size).collect()
    }

    /// StableHLO in the op's place, which has yet to be bounded.
    pub fn upstream(&self) -> Result<Vec<Value>> {
        let (b, op, x) = (&self.b, self.op, self.op.operands());
        let shapes = || (0..x.len()).map(|at| self.numbers(at)).collect::<Result<Vec<_>>>();
        let extent = |sizes: Vec<Size>| {
            let size = self.numbers(1)?[0].constant().and_then(|axis| sizes.get(axis as usize));
            Ok(self.all.value(b, size.ok_or_else(|| self.unsupported("an axis in range"))?))
        };
        let broadcast = || {
            let (shapes, mut sizes) = (shapes()?, Vec::new());
            for shape in shapes {
                sizes.resize(sizes.len().max(shape.len()), Size::from(1));
                sizes
                    .iter_mut()
                    .zip(shape.iter().rev())
                    .try_for_each(|(size, own)| self.stretched(size, own).map(|both| *size = both))?;
            }
            Ok(sizes.into_iter().rev().collect::<Vec<_>>())
        };
        let shaped = |name: &str, x: Value, sizes: &[Size], attrs: &[(&str, Attr)]| {
            let ty = x.shape().with_dims(&vec![DYNAMIC; sizes.len()]).ty();
            b.op(name, &[x, self.list(sizes)], &[ty], attrs, &[]).result(0)
        };
        let filled = |x: Value, sizes: &[Size]| {
            shaped(op::DYNAMIC_BROADCAST_IN_DIM, x, sizes, &[("broadcast_dimensions", Attr::ints(&[]))])
        };
        let (truth, result) = (|| b.scalar(Element::I1, 1.0), || op.result(0));
        Ok(vec![match op.name() {
            "tensor.dim" | "shape.dim" => extent(self.operand(0).sizes)?,
            "shape.get_extent" => extent(self.numbers(0)?)?,
            "shape.shape_of" => self.list(&self.operand(0).sizes),
            "shape.broadcast" => self.list(&broadcast()?),
            "shape.cstr_broadcastable" => broadcast().map(|_| truth())?,
            "shape.concat" | "shape.from_extents" => self.list(&shapes()?.concat()),
            "shape.num_elements" => self.all.value(b, &Size::product(&self.numbers(0)?)),
            "shape.rank" => b.index(x[0].shape().count()),
            "shape.cstr_eq" => {
                for pair in shapes()?.windows(2) {
                    self.require(&i64::from(pair[0].len() == pair[1].len()).into(), Failure::Mismatch)?;
                    pair[0].iter().zip(&pair[1]).try_for_each(|(x, y)| self.agree(x, y).map(drop))?;
                }
                truth()
            }
            "shape.cstr_require" | "cf.assert" => {
                self.require(&self.numbers(0)?[0], Failure::Assertion)?;
                return Ok(vec![truth(); op.result_count()]);
            }
            "tensor.empty" => filled(b.scalar(result().element(), 0.0), &self.filled(result().dims(), 0)?),
            "tensor.splat" => filled(x[0], &self.filled(result().dims(), 1)?),
            "tensor.reshape" => shaped(op::DYNAMIC_RESHAPE, x[0], &self.numbers(1)?, &[]),
            "tensor.expand_shape" => shaped(
                op::DYNAMIC_RESHAPE,
                x[0],
                &self.filled(op.ints_attr("static_output_shape").unwrap_or_default(), 1)?,
                &[],
            ),
            "tensor.collapse_shape" => {
                let (groups, sizes) =
                    (op.attr("reassociation").and_then(Attr::as_array).unwrap_or_default(), self.operand(0).sizes);
                let size = |group: Attr| {
                    group
                        .as_ints()
                        .into_iter()
                        .flatten()
                        .fold(Size::from(1), |size, axis| &size * &sizes[axis as usize])
                };
                shaped(op::DYNAMIC_RESHAPE, x[0], &groups.into_iter().map(size).collect::<Vec<_>>(), &[])
            }
            "tensor.concat" => {
                let ty = x[0].shape().with_dims(&vec![DYNAMIC; x[0].rank()]).ty();
                b.op(op::CONCATENATE, &x, &[ty], &[("dimension", Attr::int(op.int_attr("dim").unwrap_or(0)))], &[])
                    .result(0)
            }
            "tensor.cast" | "tensor.rank" | "tensor.extract" | "tensor.insert" => return crate::upstream::lower(b, op),
            _ if op.dialect() != "scf" && x.iter().any(|&x| self.all.is_sized(x)) => {
                return Err(self.unsupported("its shapes"));
            }
            _ => return crate::upstream::lower(b, op),
        }])
    }
}
