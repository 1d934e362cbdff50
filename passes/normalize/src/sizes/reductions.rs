//! The rules for ops that combine elements. Dead ones are first replaced by what changes nothing.

use hloc_dialects::ir::{Literal, Region, Shape, Type, Value};
use hloc_dialects::ops::Builder;
use hloc_dialects::ops::{BinaryOp, Convolution, Direction, DotDims, Kind, Window, other_axes};
use hloc_dialects::{Result, refuse};

use super::formula::Size;
use super::site::{Array, Site};

fn values(arrays: &[Array]) -> Vec<Value> {
    arrays.iter().map(|x| x.value).collect()
}

impl Site<'_> {
    /// The op again on other operands, with results of these sizes and its own element types.
    pub fn again(&self, operands: &[Value], sizes: &[Size]) -> Vec<Array> {
        let ty = |result: &Value| Type::tensor(&self.dims(sizes), result.ty().element_type(), None);
        let results =
            self.b.recreate(self.op, operands, &self.op.results().iter().map(ty).collect::<Vec<_>>()).results();
        results.into_iter().map(|value| Array { value, sizes: sizes.to_vec() }).collect()
    }

    fn neutralized(&self, operands: &[Array], axes: &[usize], combine: Region) -> Result<(Vec<Value>, Vec<Size>)> {
        let (inputs, inits) = operands.split_at(operands.len() / 2);
        let inputs = self.alike(inputs)?;
        let neutral = |init: Value| match combine.block().as_combiner() {
            Some(BinaryOp::Add | BinaryOp::Xor) => self.b.zeros(init),
            Some(BinaryOp::Mul) => self.b.like(init, 1.0),
            _ => init,
        };
        let masked = inputs.iter().zip(inits).map(|(x, init)| self.mask(x, axes, neutral(init.value)));
        Ok((masked.chain(values(inits)).collect(), inputs[0].sizes.clone()))
    }

    pub fn reduce(&self, axes: &[usize]) -> Result<Vec<Array>> {
        let (operands, sizes) = self.neutralized(&self.operands(), axes, self.op.region(0))?;
        let kept: Vec<Size> = other_axes(sizes.len(), axes).into_iter().map(|axis| sizes[axis].clone()).collect();
        let is_fixed = operands[operands.len() / 2..].iter().all(|init| init.splat().is_some());
        Ok(self.again(&operands, &kept).into_iter().map(|x| if is_fixed { x } else { self.sealed(x) }).collect())
    }

    fn window_count(&self, window: &Window, axis: usize, size: &Size) -> Size {
        let gaps = &self.atoms.max(&(size - 1), &0.into()) * (window.base_dilations[axis] - 1);
        let span = ((window.sizes[axis] - 1) * window.window_dilations[axis] + 1).max(0);
        let (stride, (low, high)) = (window.strides[axis], window.padding[axis]);
        self.atoms
            .max(&self.atoms.quotient(&(&(size + &gaps) + (low + high - span + stride)), &stride.into()), &0.into())
    }

    pub fn reduce_window(&self, operands: &[Array], window: Window, combine: Region) -> Result<Vec<Array>> {
        let (inputs, inits) = operands.split_at(operands.len() / 2);
        let (inputs, plain) = (self.alike(inputs)?, Window::new(&[1]));
        let reaches_past = |&axis: &usize| window.padding[axis] != plain.padding[0];
        let axes: Vec<usize> = (0..window.sizes.len()).filter(reaches_past).collect();
        let masked: Vec<Value> = inputs.iter().zip(inits).map(|(x, init)| self.mask(x, &axes, init.value)).collect();
        let sizes: Vec<Size> =
            inputs[0].sizes.iter().enumerate().map(|(axis, size)| self.window_count(&window, axis, size)).collect();
        let results = self.b.reduce_window(&masked, &values(inits), window, combine);
        Ok(results.into_iter().map(|x| self.sealed(self.fitted(x, &sizes))).collect())
    }

    /// JAX writes a running sum as a window as long as its axis. At the bound it is still that.
    /// Any other padding that varies is put into the inputs among `operands`.
    pub fn dynamic_window(
        &self,
        operands: &mut [Array],
        sizes: &[Size],
        padding: &[Size],
        mut window: Window,
    ) -> Result<Window> {
        let (inputs, inits) = operands.split_at_mut(operands.len() / 2);
        let x = inputs[0].clone();
        for (axis, (size, sides)) in sizes.iter().zip(padding.chunks(2)).enumerate() {
            let is_running = self.atoms.equal(size, &x.sizes[axis]) == 1.into()
                && [window.strides[axis], window.base_dilations[axis], window.window_dilations[axis]] == [1; 3]
                && sides.contains(&0.into())
                && sides.contains(&(size - 1));
            let room = self.dims(&x.sizes)[axis];
            let fixed = match is_running {
                true => vec![
                    room,
                    i64::from(sides[0] != 0.into()) * (room - 1),
                    i64::from(sides[0] == 0.into()) * (room - 1),
                ],
                false if sides.iter().any(Size::varies) => {
                    let gap = Size::from(std::mem::replace(&mut window.base_dilations[axis], 1) - 1);
                    let only = |amount: &Size| {
                        (0..sizes.len()).map(|at| if at == axis { amount.clone() } else { 0.into() }).collect()
                    };
                    let [low, high, interior]: [Vec<Size>; 3] = [&sides[0], &sides[1], &gap].map(only);
                    for (input, init) in inputs.iter_mut().zip(&*inits) {
                        *input = self.pad(input.clone(), init.value, [&low, &high, &interior])?;
                    }
                    self.constants(&[size.clone(), 0.into(), 0.into()], "its window")?
                }
                false => self.constants(&[std::slice::from_ref(size), sides].concat(), "its window")?,
            };
            (window.sizes[axis], window.padding[axis]) = (fixed[0], (fixed[1], fixed[2]));
        }
        Ok(window)
    }

    pub fn select_and_scatter(&self, window: &Window) -> Result<Vec<Array>> {
        let (x, source) = (self.operand(0), self.operand(1));
        let count = |axis: usize| self.agree(&self.window_count(window, axis, &x.sizes[axis]), &source.sizes[axis]);
        let counts: Vec<Size> = (0..x.sizes.len()).map(count).collect::<Result<_>>()?;
        let room: Vec<i64> = (0..counts.len()).map(|axis| window.count(axis, x.value.dims()[axis])).collect();
        let source = Array { value: self.room(source.value, &room), sizes: counts };
        let mixed: Vec<usize> = x
            .sized_axes()
            .into_iter()
            .filter(|&axis| window.sizes[axis] > 1 || window.padding[axis] != (0, 0))
            .collect();
        let adds = self.op.region(1).block().as_combiner() == Some(BinaryOp::Add) && x.value.element().is_float();
        let loser = match self.op.body().returned()[0].kind() {
            Some(Kind::Compare { direction: Direction::Ge, .. }) if adds => f64::NEG_INFINITY,
            Some(Kind::Compare { direction: Direction::Le, .. }) if adds => f64::INFINITY,
            _ if mixed.is_empty() => 0.0,
            _ => return Err(self.unsupported("the sizes of its windowed axes")),
        };
        let masked = self.mask(&x, &mixed, self.b.scalar(x.value.element(), loser));
        Ok(self.again(&[masked, self.zeroed(&source, &mixed), self.op.operand(2)], &x.sizes))
    }

    /// Dead elements go last, by one more key.
    pub fn sort(&self, axis: usize) -> Result<Vec<Array>> {
        let arrays = self.alike(&self.operands())?;
        if !arrays[0].sizes[axis].varies() {
            return Ok(self.again(&values(&arrays), &arrays[0].sizes));
        }
        let is_live = self.is_live(&arrays[0].value.dims(), axis, &arrays[0].sizes[axis]);
        let operands: Vec<Value> =
            [is_live].into_iter().chain(arrays.iter().map(|x| self.zeroed(x, &[axis]))).collect();
        let bound = operands[0].dims()[axis];
        let shorter: Vec<i64> = [bound / 32, bound / 4].into_iter().filter(|&length| length >= 32).collect();
        let size = self.all.plain(&self.b, &arrays[0].sizes[axis]);
        let sorted = self.sort_within(&self.b, &operands, axis, size, &shorter);
        Ok(sorted.into_iter().map(|x| arrays[0].with(x)).collect())
    }

    /// A sorting network has a fixed length, so the first of `shorter` that holds `size` is run in place of the bound's.
    /// The first operand says what is live.
    fn sort_within(&self, b: &Builder, operands: &[Value], axis: usize, size: Value, shorter: &[i64]) -> Vec<Value> {
        let Some((&length, longer)) = shorter.split_first() else {
            let before =
                |b: &Builder, x: &[Value]| b.and(x[0], b.or(b.not(x[1]), b.inline(self.op.body(), &x[2..])[0]));
            return b.sort(operands, axis, before)[1..].to_vec();
        };
        let short = |b: &Builder| {
            let starts: Vec<Value> = operands.iter().map(|&x| b.slice_axis(x, axis, 0, length)).collect();
            let sorted = self.sort_within(b, &starts, axis, size, &[]);
            sorted.into_iter().map(|x| b.pad_axis(x, axis, 0, operands[0].dims()[axis] - length)).collect()
        };
        b.if_else(b.lt(size, b.index(length + 1)), short, |b| self.sort_within(b, operands, axis, size, longer))
    }

    /// Equal elements keep their order, so the least value there is keeps dead ones behind all others.
    pub fn top_k(&self, x: Array, k: &Size) -> Result<Vec<Array>> {
        let (last, element) = (x.sizes.len() - 1, x.value.element());
        self.require_at_most(k, &x.sizes[last])?;
        let mut sizes = x.sizes.clone();
        sizes[last] = self.atoms.max(&self.atoms.min(k, &x.value.dims()[last].into()), &0.into());
        let least = if element.is_float() {
            element.truncate(u64::MAX)
        } else {
            u64::from(element.is_signed()) << (element.bits() - 1)
        };
        let masked = self.mask(&x, &[last], self.b.constant(Literal::from_bits(&Shape::scalar(element), [least])));
        let dims = self.dims(&sizes);
        let types = [element, self.op.result(1).element()].map(|element| Shape::new(&dims, element).ty());
        let results = self.b.create(&Kind::TopK { k: dims[last] }, &[masked], &types, &[]).results();
        Ok(results.into_iter().map(|value| self.sealed(Array { value, sizes: sizes.clone() })).collect())
    }

    fn factor(&self, x: Array, summed: &[usize]) -> Value {
        if self.all.is_differentiated && x.value.is_inexact() {
            self.zeroed(&x, &x.sized_axes())
        } else {
            self.zeroed(&x, summed)
        }
    }

    pub fn dot(&self, dims: &DotDims) -> Result<Array> {
        let (mut lhs, mut rhs) = (self.operand(0), self.operand(1));
        let pairs =
            dims.lhs_batch.iter().zip(&dims.rhs_batch).chain(dims.lhs_contracting.iter().zip(&dims.rhs_contracting));
        pairs.into_iter().try_for_each(|(&left, &right)| self.pair((&mut lhs, left), (&mut rhs, right)))?;
        let from_lhs =
            dims.lhs_batch.iter().copied().chain(dims.lhs_free(lhs.sizes.len())).map(|axis| &lhs.sizes[axis]);
        let sizes: Vec<Size> =
            from_lhs.chain(dims.rhs_free(rhs.sizes.len()).into_iter().map(|axis| &rhs.sizes[axis])).cloned().collect();
        self.check_room(&sizes)?;
        let factors = [self.factor(lhs, &dims.lhs_contracting), self.factor(rhs, &dims.rhs_contracting)];
        Ok(self.sealed(self.again(&factors, &sizes).remove(0)))
    }

    pub fn convolution(&self, mut x: Array, mut conv: Convolution) -> Result<Array> {
        let (mut kernel, dims) = (self.operand(1), conv.dims.clone());
        if conv.feature_groups == 1 {
            self.pair((&mut x, dims.input_feature), (&mut kernel, dims.kernel_input_feature))?;
        }
        if conv.feature_groups * conv.batch_groups > 1 {
            let grouped = if conv.batch_groups > 1 { dims.input_batch } else { dims.input_feature };
            let split = [
                &x.sizes[grouped],
                &kernel.sizes[dims.kernel_output_feature],
                &kernel.sizes[dims.kernel_input_feature],
            ];
            self.constants(&split.map(Size::clone), "the sizes that it splits into groups")?;
        }
        // A reversed kernel, and where its windows end, depend on its live size.
        let reversed = dims.kernel_spatial.iter().zip(&conv.reversal).filter(|(_, reversed)| **reversed);
        if dims.kernel_spatial.iter().any(|&axis| kernel.sizes[axis].varies()) {
            kernel = self.reverse(kernel, &reversed.map(|(&axis, _)| axis).collect::<Vec<_>>());
            conv.reversal.fill(false);
        }
        let mut sizes = x.sizes.clone();
        sizes[dims.output_batch] = self.atoms.quotient(&x.sizes[dims.input_batch], &conv.batch_groups.into());
        sizes[dims.output_feature] = kernel.sizes[dims.kernel_output_feature].clone();
        let mut summed = vec![dims.input_feature];
        for (at, &axis) in dims.input_spatial.iter().enumerate() {
            let (taps, spacing) = (&kernel.sizes[dims.kernel_spatial[at]], conv.window.window_dilations[at]);
            let room = kernel.value.dims()[dims.kernel_spatial[at]];
            conv.window.sizes[at] = room;
            if taps.varies() && conv.window.base_dilations[at] > 1 {
                return Err(self.unsupported("the size of its kernel"));
            }
            let unused = &(&Size::from(room) - taps) * spacing;
            sizes[dims.output_spatial[at]] = self.window_count(&conv.window, at, &(&x.sizes[axis] + &unused));
            conv.window.padding[at].1 += self.atoms.bound(&unused);
            summed.extend((conv.window.padding[at] != (0, 0)).then_some(axis));
        }
        self.check_room(&sizes)?;
        let taps = [&dims.kernel_spatial[..], &[dims.kernel_input_feature]].concat();
        let result =
            self.b.convolution(self.factor(x, &summed), self.factor(kernel, &taps), conv, self.op.result(0).element());
        Ok(self.sealed(self.fitted(result, &sizes)))
    }

    /// A square matrix with the identity where it is dead, which leaves factors and solutions as they are.
    pub fn square(&self, mut a: Array) -> Result<Array> {
        let (b, rank) = (&self.b, a.sizes.len());
        let size = self.agree(&a.sizes[rank - 2], &a.sizes[rank - 1])?;
        a.sizes[rank - 2..].fill(size);
        let a = self.fitted(a.value, &a.sizes);
        let (dims, identity) = (a.value.dims(), b.identity(&a.value.shape()));
        let live = a.sized_axes().into_iter().map(|axis| self.is_live(&dims, axis, &a.sizes[axis]));
        Ok(a.with(live.fold(a.value, |a, is_live| b.select(is_live, a, identity))))
    }

    pub fn triangular_solve(&self, left_side: bool) -> Result<Vec<Value>> {
        let (mut a, mut rhs) = (self.operand(0), self.operand(1));
        let rank = a.sizes.len();
        if rhs.sizes.len() != rank || rank < 2 {
            refuse!(self.op, "{} needs two matrices", self.name());
        }
        (0..rank - 2).try_for_each(|axis| self.pair((&mut a, axis), (&mut rhs, axis)))?;
        let solved = rank - 1 - usize::from(left_side);
        (rank - 2..rank).try_for_each(|axis| self.pair((&mut a, axis), (&mut rhs, solved)))?;
        Ok(vec![self.square(a)?.value, self.zeroed(&rhs, &rhs.sized_axes())])
    }
}
