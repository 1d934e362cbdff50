//! Chooses the rule for an op that has sizes at run time.

use hloc_common::sizes::Failure;
use hloc_dialects::Result;
use hloc_dialects::ir::{Attr, Element, Shape, Type, Value};
use hloc_dialects::ops::{Gather, Kind, Window, types_of};
use hloc_dialects::{op, refuse};
use hloc_expand::{linalg, shorthands};

use super::formula::Size;
use super::site::{Array, Site};

fn fixed(numbers: &[i64]) -> Vec<Size> {
    numbers.iter().map(|&number| number.into()).collect()
}

impl Site<'_> {
    /// The ops that stand for a dot or a `map`, where those do not depend on sizes.
    pub fn shorthand(&self) -> Result<Option<Vec<Value>>> {
        let (b, x) = (&self.b, self.op.operands());
        Ok(match self.op.name() {
            op::DOT => {
                let dims = hloc_dialects::ops::DotDims {
                    lhs_contracting: vec![x[0].rank() - 1],
                    rhs_contracting: vec![0],
                    ..Default::default()
                };
                Some(b.create(&Kind::Dot(dims), &x, &self.op.result_types(), &[]).results())
            }
            op::COMPOSITE if self.op.str_attr("name") == Some("hloc.stop") && x.len() >= self.op.result_count() => {
                Some(
                    x[x.len() - self.op.result_count()..]
                        .iter()
                        .zip(self.op.result_types())
                        .map(|(&x, ty)| b.op(op::STOP, &[x], &[ty], &[], &[]).result(0))
                        .collect(),
                )
            }
            _ => None,
        })
    }

    fn result_sizes(&self, shape_operand: usize) -> Result<Vec<Size>> {
        self.admit(self.op.result(0), &self.numbers(shape_operand)?)
    }

    pub fn rule(&self) -> Result<Vec<Array>> {
        let (b, op, x) = (&self.b, self.op, self.op.operands());
        let (first, stated) = (|| self.operand(0), || fixed(&op.result(0).dims()));
        let axis = |name: &str| op.int_attr(name).unwrap_or(0) as usize;
        Ok(vec![match op.kind() {
            Kind::BitcastConvert if x[0].rank() != op.result(0).rank() => {
                let mut sizes = first().sizes;
                sizes.resize(op.result(0).rank(), stated().pop().unwrap_or_default());
                return Ok(self.again(&[self.room(x[0], &self.dims(&first().sizes))], &sizes));
            }
            _ if op.is_elementwise() || [op::MAP, op::STOP].contains(&op.name()) => return self.pointwise(),
            Kind::Barrier => {
                let results = b.create(&Kind::Barrier, &x, &types_of(&x), &[]).results();
                return Ok(self.operands().iter().zip(results).map(|(like, result)| like.with(result)).collect());
            }
            Kind::Broadcast { axes } => self.broadcast(first(), &axes, &stated())?,
            Kind::Reshape => self.reshape(first(), &stated())?,
            Kind::Transpose { permutation } => self.transpose(first(), &permutation),
            Kind::Reverse { axes } => self.reverse(first(), &axes),
            Kind::Slice(slice) => {
                fixed(&slice.limits)
                    .iter()
                    .zip(&first().sizes)
                    .try_for_each(|(limit, size)| self.require_at_most(limit, size))?;
                let room: Vec<i64> =
                    x[0].dims().into_iter().zip(&slice.limits).map(|(own, &limit)| own.max(limit)).collect();
                self.all.array(b.strided_slice(self.room(x[0], &room), slice))
            }
            Kind::Pad(padding) => {
                self.pad(first(), x[1], [&fixed(&padding.low), &fixed(&padding.high), &fixed(&padding.interior)])?
            }
            Kind::Concatenate { axis } => self.concatenate(&self.operands(), axis)?,
            Kind::DynamicSlice { sizes } => self.dynamic_slice(first(), &x[1..], &sizes)?,
            Kind::DynamicUpdateSlice => self.dynamic_update_slice(first(), self.operand(1), &x[2..])?,
            Kind::Gather(gather) => {
                self.gather(first(), self.operand(1), gather.clone(), &fixed(&gather.slice_sizes))?
            }
            Kind::Scatter(dims) => return self.scatter(dims, b.copy_region(op.region(0))),
            Kind::Reduce { axes } => return self.reduce(&axes),
            Kind::ReduceWindow(window) => {
                return self.reduce_window(&self.operands(), window, b.copy_region(op.region(0)));
            }
            Kind::SelectAndScatter(window) => return self.select_and_scatter(&window),
            Kind::Dot(dims) => self.dot(&dims)?,
            Kind::Convolution(conv) => self.convolution(first(), *conv)?,
            Kind::Sort { axis, .. } => return self.sort(axis),
            Kind::TopK { k } => return self.top_k(first(), &k.into()),
            Kind::Fft { lengths, .. } => {
                let (mut input, kept) = (first(), x[0].rank() - lengths.len());
                self.constants(&input.sizes[kept..], "the lengths that it transforms")?;
                input = self.fitted(input.value, &input.sizes);
                let dims = op.kind().result_dims(&[input.value.dims()]).unwrap_or_default();
                return Ok(self.again(&[input.value], &[&input.sizes[..kept], &fixed(&dims[kept..])].concat()));
            }
            Kind::Cholesky { .. } => {
                let a = self.square(first())?;
                self.sealed(self.again(&[a.value], &a.sizes).remove(0))
            }
            Kind::TriangularSolve(solve) => {
                let operands = self.triangular_solve(solve.left_side)?;
                self.sealed(self.again(&operands, &self.operand(1).sizes).remove(0))
            }
            Kind::CustomCall { target } => return self.custom_call(target),
            _ => match op.name() {
                op::GET_DIMENSION_SIZE => self
                    .all
                    .array(b.convert(self.all.value(b, &first().sizes[axis("dimension")]), op.result(0).element())),
                op::SET_DIMENSION_SIZE => {
                    let (mut sizes, axis, size) = (first().sizes, axis("dimension"), self.numbers(1)?.remove(0));
                    let room = Size::from(x[0].dims()[axis]);
                    self.require_at_most(&size, &room)?;
                    sizes[axis] = self.atoms.min(&size, &room);
                    self.require_at_most(&0.into(), &size)?;
                    sizes[axis] = self.atoms.max(&sizes[axis], &0.into());
                    self.sealed(self.fitted(x[0], &sizes))
                }
                op::DYNAMIC_IOTA => {
                    let sizes = self.result_sizes(0)?;
                    Array {
                        value: b.iota(&Shape::new(&self.dims(&sizes), op.result(0).element()), axis("iota_dimension")),
                        sizes,
                    }
                }
                op::DYNAMIC_RESHAPE => self.reshape(first(), &self.result_sizes(1)?)?,
                op::DYNAMIC_BROADCAST_IN_DIM => self.broadcast(
                    first(),
                    &op.axes_attr("broadcast_dimensions").unwrap_or_default(),
                    &self.result_sizes(1)?,
                )?,
                op::BROADCAST => {
                    let added = fixed(&op.ints_attr("broadcast_sizes").unwrap_or_default());
                    self.broadcast(
                        first(),
                        &(added.len()..added.len() + x[0].rank()).collect::<Vec<_>>(),
                        &[added, first().sizes].concat(),
                    )?
                }
                op::REAL_DYNAMIC_SLICE => {
                    self.slice(first(), &self.numbers(1)?, &self.numbers(2)?, &self.numbers(3)?)?
                }
                op::DYNAMIC_PAD => {
                    self.pad(first(), x[1], [&self.numbers(2)?, &self.numbers(3)?, &self.numbers(4)?])?
                }
                op::DYNAMIC_GATHER => self.gather(
                    first(),
                    self.operand(1),
                    op.gather_dims().unwrap_or_else(Gather::default),
                    &self.numbers(2)?,
                )?,
                op::DYNAMIC_CONV => self.padded_convolution()?,
                op::BATCH_NORM_INFERENCE => {
                    let feature = axis("feature_index");
                    self.constants(&first().sizes[feature..=feature], "the number of features")?;
                    let spread =
                        |x: Value| self.broadcast(self.all.array(x), &[feature], &first().sizes).map(|x| x.value);
                    let epsilon = b.like(x[4], op.attr("epsilon").and_then(Attr::as_float).unwrap_or(0.0));
                    let (input, factor) =
                        (self.fitted(x[0], &first().sizes), b.div(x[1], b.sqrt(b.add(x[4], epsilon))));
                    input.with(b.add(b.mul(b.sub(input.value, spread(x[3])?), spread(factor)?), spread(x[2])?))
                }
                _ if op.dialect() == "check" => {
                    let arrays = self.alike(&self.operands())?;
                    return Ok(
                        self.again(&arrays.iter().map(|x| self.zeroed(x, &x.sized_axes())).collect::<Vec<_>>(), &[])
                    );
                }
                _ => return Err(self.unsupported("the shapes of its operands")),
            },
        }])
    }

    fn pointwise(&self) -> Result<Vec<Array>> {
        let (op, mut arrays) = (self.op, self.operands());
        if op.name().starts_with("chlo.broadcast_") {
            let (rank, given) =
                (arrays.iter().map(|x| x.sizes.len()).max().unwrap_or(0), op.axes_attr("broadcast_dimensions"));
            let axes = |x: &Array| {
                given
                    .clone()
                    .filter(|axes| axes.len() == x.sizes.len() && axes.len() < rank)
                    .unwrap_or((rank - x.sizes.len()..rank).collect())
            };
            let mut sizes = vec![Size::from(1); rank];
            for x in &arrays {
                for (own, to) in x.sizes.iter().zip(axes(x)) {
                    sizes[to] = self.stretched(&sizes[to], own)?;
                }
            }
            arrays = arrays.iter().map(|x| self.broadcast(x.clone(), &axes(x), &sizes)).collect::<Result<_>>()?;
            op.remove_attr("broadcast_dimensions");
        }
        let arrays = self.alike(&arrays)?;
        let sizes = arrays.iter().map(|x| x.sizes.clone()).max_by_key(Vec::len).unwrap_or_default();
        let repeats =
            arrays.iter().any(|x| x.sizes.len() < sizes.len() && x.value.is_inexact() && x.value.splat().is_none());
        let result = self.again(&arrays.iter().map(|x| x.value).collect::<Vec<_>>(), &sizes).remove(0);
        let made = result.value.defining_op().expect("just built");
        let value = shorthands::expand(&self.b, made)?.map_or(result.value, |values| values[0]);
        Ok(vec![if repeats { self.sealed(result.with(value)) } else { result.with(value) }])
    }

    /// The size that NumPy broadcasts two to.
    pub fn stretched(&self, x: &Size, y: &Size) -> Result<Size> {
        let is_single = [x, y].map(|size| self.atoms.equal(size, &1.into()));
        if is_single.iter().all(|truth| truth.constant() == Some(0)) {
            return self.agree(x, y);
        }
        self.require(
            &self.atoms.max(&self.atoms.max(&is_single[0], &is_single[1]), &self.atoms.equal(x, y)),
            Failure::Mismatch,
        )?;
        Ok(if y.constant().is_some_and(|size| size != 1) {
            y.clone()
        } else if is_single[1].constant() == Some(1) {
            x.clone()
        } else {
            self.atoms.select(&is_single[0], y, x)
        })
    }

    fn padded_convolution(&self) -> Result<Array> {
        let Some(mut conv) = self.op.convolution() else { refuse!(self.op, "dynamic_conv has no dimension numbers") };
        let (mut x, padding) = (self.operand(0), self.numbers(2)?);
        let mut amounts = [(); 3].map(|()| vec![Size::default(); x.sizes.len()]);
        for (at, (sides, &axis)) in padding.chunks(2).zip(&conv.dims.input_spatial).enumerate() {
            conv.window.padding[at] = sides[0].constant().zip(sides[1].constant()).unwrap_or_else(|| {
                let gap = std::mem::replace(&mut conv.window.base_dilations[at], 1) - 1;
                (amounts[0][axis], amounts[1][axis], amounts[2][axis]) =
                    (sides[0].clone(), sides[1].clone(), gap.into());
                (0, 0)
            });
        }
        x = self.pad(x.clone(), self.b.scalar(x.value.element(), 0.0), [&amounts[0], &amounts[1], &amounts[2]])?;
        self.convolution(x, conv)
    }

    fn custom_call(&self, target: &str) -> Result<Vec<Array>> {
        let (op, count) = (self.op, self.op.operand_count());
        match target {
            "shape_assertion" if count > 0 => {
                let holds = self.numbers(0)?.remove(0);
                let compared = op
                    .operand(0)
                    .defining_op()
                    .filter(|test| test.name() == op::COMPARE && test.operand(0).rank() == 0);
                match compared.map(|test| (test.kind(), test.operands())) {
                    _ if holds.constant() == Some(0) => {
                        refuse!(
                            op,
                            "no sizes in the ranges given pass this assertion: {}",
                            op.str_attr("error_message").unwrap_or_default()
                        )
                    }
                    Some((Kind::Compare { direction: hloc_dialects::ops::Direction::Eq, .. }, sides))
                        if sides.iter().all(|&side| !side.is_inexact() && self.all.numbers(side)[0].varies()) =>
                    {
                        self.agree(&self.all.numbers(sides[0])[0], &self.all.numbers(sides[1])[0])?;
                    }
                    _ => self.require(&holds, Failure::Assertion)?,
                }
                Ok(Vec::new())
            }
            "stablehlo.dynamic_top_k" if count == 2 && op.result_count() == 2 && op.operand(0).rank() > 0 => {
                self.top_k(self.operand(0), &self.numbers(1)?[0])
            }
            "stablehlo.dynamic_reduce_window" if count > 6 => {
                let list = |back: usize| self.constants(&self.numbers(count - back)?, "its strides and dilations");
                let (sizes, padding, first) = (self.numbers(count - 5)?, self.numbers(count - 1)?, self.operand(0));
                let window = Window {
                    strides: list(4)?,
                    base_dilations: list(3)?,
                    window_dilations: list(2)?,
                    ..Window::new(&vec![1; sizes.len()])
                };
                let name = op.attr("called_computations").and_then(|names| names.as_array()?.first()?.as_symbol());
                let lengths = [
                    first.sizes.len(),
                    window.strides.len(),
                    window.base_dilations.len(),
                    window.window_dilations.len(),
                    padding.len() / 2,
                ];
                let Some(reducer) =
                    name.and_then(|name| op.root().function(name)).filter(|_| lengths == [sizes.len(); 5])
                else {
                    refuse!(op, "the operands or attributes of this custom call do not fit @{target}")
                };
                let body = self
                    .b
                    .region(&types_of(&reducer.body().arguments()), |b, arguments| b.inline(reducer.body(), arguments));
                let mut operands = self.operands()[..count - 5].to_vec();
                let window = self.dynamic_window(&mut operands, &sizes, &padding, window)?;
                self.reduce_window(&operands, window, body)
            }
            _ => self.library_call(target),
        }
    }

    /// A call whose results' shapes are among its operands, or are those of its operands.
    fn library_call(&self, target: &str) -> Result<Vec<Array>> {
        let (op, all) = (self.op, self.operands());
        let shapes = op.axes_attr("indices_of_shape_operands").unwrap_or_default();
        let kept: Vec<usize> = (0..all.len()).filter(|at| !shapes.contains(at)).collect();
        let mut operands: Vec<Array> = kept.iter().map(|&at| self.fitted(all[at].value, &all[at].sizes)).collect();
        let sizes_of = |(at, result): (usize, Value)| match shapes.get(at).filter(|&&shape| shape < all.len()) {
            Some(&shape) => self.admit(result, &self.numbers(shape)?),
            None => operands
                .get(at)
                .filter(|x| x.sizes.len() == result.rank())
                .map(|x| x.sizes.clone())
                .ok_or_else(|| self.unsupported("its shapes")),
        };
        let sizes: Vec<Vec<Size>> = op.results().into_iter().enumerate().map(sizes_of).collect::<Result<_>>()?;
        let varies = operands.iter().map(|x| &x.sizes).chain(&sizes).flatten().any(Size::varies);
        if ["TopK", "mhlo.topk"].contains(&target) && operands.len() == 1 && sizes.len() == 2 && !sizes[0].is_empty() {
            return self.top_k(operands.remove(0), &sizes[0][sizes[0].len() - 1]);
        } else if varies && linalg::implements_call(target) {
            self.pad_matrices(target, &mut operands)?;
        } else if varies && !crate::custom_calls::is_pointwise(target) {
            return Err(self.unsupported("its shapes"));
        }
        if let Some(layouts) =
            op.attr("operand_layouts").and_then(Attr::as_array).filter(|layouts| layouts.len() == all.len())
        {
            op.set_attr("operand_layouts", Attr::array(&hloc_dialects::ops::pick(&layouts, &kept)));
        }
        op.remove_attr("indices_of_shape_operands");
        let ty =
            |(result, sizes): (Value, &Vec<Size>)| Type::tensor(&self.dims(sizes), result.ty().element_type(), None);
        let types: Vec<Type> = op.results().into_iter().zip(&sizes).map(ty).collect();
        let results = self.b.recreate(op, &operands.iter().map(|x| x.value).collect::<Vec<_>>(), &types).results();
        Ok(results.into_iter().zip(sizes).map(|(value, sizes)| self.sealed(Array { value, sizes })).collect())
    }

    /// Batches may vary for every routine, and the matrices themselves for those that the identity leaves alone.
    fn pad_matrices(&self, target: &str, operands: &mut [Array]) -> Result<()> {
        let takes_identity = ["potrf", "getrf", "trsm"].iter().any(|routine| target.contains(routine));
        let (rank, mut is_first) = (operands.iter().map(|x| x.sizes.len()).max().unwrap_or(0), true);
        for x in operands.iter_mut().filter(|x| x.value.element() != Element::I1 && !x.sizes.is_empty()) {
            let own = &x.sizes[rank.saturating_sub(2).min(x.sizes.len())..];
            let is_square = x.sizes.len() == rank && own.len() == 2 && self.atoms.equal(&own[0], &own[1]) == 1.into();
            let is_factored = std::mem::take(&mut is_first);
            if !takes_identity || is_factored && !is_square {
                self.constants(own, "the sizes of its matrices")?;
            }
            *x = if is_factored && is_square {
                self.square(x.clone())?
            } else {
                x.with(self.zeroed(x, &x.sized_axes()))
            };
        }
        Ok(())
    }
}
