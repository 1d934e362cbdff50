//! The rules for ops that move elements by position.

use hloc_common::sizes::Failure;
use hloc_dialects::Result;
use hloc_dialects::ir::{Element, Value};
use hloc_dialects::ops::{Gather, Padding, Slice, pick};

use super::formula::Size;
use super::site::{Array, Site};

impl Site<'_> {
    pub fn broadcast(&self, mut x: Array, axes: &[usize], sizes: &[Size]) -> Result<Array> {
        let (b, one, mut sizes) = (&self.b, Size::from(1), sizes.to_vec());
        let fixed = self.op.axes_attr("known_nonexpanding_dimensions").unwrap_or_default();
        for (from, &to) in axes.iter().enumerate().filter(|&(from, _)| x.sizes[from] != one).collect::<Vec<_>>() {
            let is_single = self.atoms.equal(&x.sizes[from], &one);
            let is_same = self.atoms.equal(&x.sizes[from], &sizes[to]);
            // A size that JAX has named is never stretched.
            if is_same == one || is_single == 0.into() || fixed.contains(&from) || self.all.is_from_jax {
                sizes[to] = self.agree(&sizes[to], &x.sizes[from])?;
                x.value = self.room_along(x.value, from, self.dims(&sizes)[to]);
            } else {
                self.require(&self.atoms.max(&is_single, &is_same), Failure::Mismatch)?;
                x.value = self.along(&x, from, self.positions(&sizes[to]));
            }
        }
        Ok(self.sealed(Array { value: b.broadcast(x.value, &self.dims(&sizes), axes), sizes }))
    }

    /// Each run of axes that holds the same elements before and after is regrouped on its own.
    pub fn reshape(&self, x: Array, sizes: &[Size]) -> Result<Array> {
        self.agree(&Size::product(&x.sizes), &Size::product(sizes))?;
        let canonical = |sizes: &[Size]| sizes.iter().map(|size| self.atoms.canonical(size)).collect::<Vec<_>>();
        let long =
            |sizes: &[Size]| canonical(sizes).into_iter().filter(|size| size.constant() != Some(1)).collect::<Vec<_>>();
        let (from, to) = (long(&x.sizes), long(sizes));
        if [&from, &to].into_iter().flatten().any(|size| size.constant() == Some(0)) {
            return Ok(Array {
                value: self.b.full(&x.value.shape().with_dims(&self.dims(sizes)), 0.0),
                sizes: sizes.to_vec(),
            });
        }
        let squeezed = self.b.reshape(self.fitted(x.value, &canonical(&x.sizes)).value, &self.dims(&from));
        let (mut x, mut done) = (Array { value: squeezed, sizes: from }, 0);
        while x.sizes.len() > done || to.len() > done {
            let (from, to) = (&x.sizes[done..], &to[done..]);
            let shared = from.iter().rev().zip(to.iter().rev()).take_while(|(a, b)| a == b).count();
            let runs = (1..=from.len()).flat_map(|taken| (1..=to.len()).map(move |made| (taken, made)));
            let mut runs = runs.filter(|&(taken, made)| Size::product(&from[..taken]) == Size::product(&to[..made]));
            let (taken, made) = runs.next().unwrap_or((from.len() - shared, to.len() - shared));
            x = self.regroup(x.clone(), done, taken, &to[..made]);
            done += made;
        }
        Ok(Array { value: self.b.reshape(x.value, &self.dims(sizes)), sizes: sizes.to_vec() })
    }

    fn regroup(&self, x: Array, first: usize, taken: usize, to: &[Size]) -> Array {
        let (b, from) = (&self.b, &x.sizes[first..first + taken]);
        let sizes = [&x.sizes[..first], to, &x.sizes[first + taken..]].concat();
        if from == to {
            return x;
        }
        let (dims, made) = (x.value.dims(), self.dims(to));
        // Where only the first axis varies, the live elements are in the same places either way.
        if from.iter().skip(1).chain(to.iter().skip(1)).all(|size| !size.varies()) {
            let flat =
                [&dims[..first], &[dims[first..first + taken].iter().product()], &dims[first + taken..]].concat();
            let flat = self.room_along(b.reshape(x.value, &flat), first, made.iter().product());
            return self.sealed(Array { value: b.reshape(flat, &self.dims(&sizes)), sizes });
        }
        let zeros = b.full(&x.value.shape().with_element(Element::I64).with_dims(&made), 0.0);
        let step = |flat: Value, (axis, size): (usize, &Size)| {
            b.add(b.mul(flat, self.like(flat, size)), b.iota(&flat.shape(), axis))
        };
        let (mut flat, mut places) = (to.iter().enumerate().fold(zeros, step), Vec::new());
        for (axis, size) in from.iter().enumerate().rev() {
            let divisor = self.like(flat, size);
            places.insert(0, self.clamp(if axis == 0 { flat } else { b.rem(flat, divisor) }, &(size - 1)));
            flat = b.div(flat, divisor);
        }
        let (collapsed, mut slice_sizes): (Vec<usize>, _) = ((first..first + taken).collect(), dims);
        slice_sizes[first..first + taken].fill(1);
        if places.is_empty() {
            let axes: Vec<usize> = (0..first).chain(first + to.len()..sizes.len()).collect();
            return self.sealed(Array { value: b.broadcast(x.value, &self.dims(&sizes), &axes), sizes });
        }
        let gather = Gather {
            offset_dims: (0..first).chain(first + to.len()..sizes.len()).collect(),
            start_index_map: collapsed.clone(),
            collapsed_slice_dims: collapsed,
            index_vector_dim: to.len(),
            slice_sizes,
            ..Gather::default()
        };
        self.sealed(Array { value: b.gather(x.value, b.stack(&places, to.len()), gather), sizes })
    }

    pub fn transpose(&self, x: Array, permutation: &[usize]) -> Array {
        let sizes = permutation.iter().map(|&axis| x.sizes[axis].clone()).collect();
        Array { value: self.b.transpose(x.value, permutation), sizes }
    }

    pub fn reverse(&self, x: Array, axes: &[usize]) -> Array {
        axes.iter().fold(x, |x, &axis| {
            if !x.sizes[axis].varies() {
                return x.with(self.b.reverse(x.value, &[axis]));
            }
            let positions = self.positions(&x.sizes[axis]);
            let backwards = self.b.sub(self.like(positions, &(&x.sizes[axis] - 1)), positions);
            self.sealed(x.with(self.along(&x, axis, backwards)))
        })
    }

    /// A start that is out of range moves the slice back inside, as JAX expects.
    pub fn slice(&self, mut x: Array, starts: &[Size], limits: &[Size], strides: &[Size]) -> Result<Array> {
        let b = &self.b;
        let count = |axis: usize| {
            self.atoms.quotient(&(&(&limits[axis] - &starts[axis]) + &(&strides[axis] - 1)), &strides[axis])
        };
        strides.iter().try_for_each(|stride| self.require_at_most(&1.into(), stride))?;
        let counts: Vec<Size> = (0..starts.len()).map(count).collect();
        let within = |axis: usize| match self.atoms.is_from_data(&counts[axis]) {
            true => self
                .require_at_most(&counts[axis], &x.sizes[axis])
                .map(|()| self.atoms.min(&counts[axis], &x.sizes[axis])),
            false => Ok(counts[axis].clone()),
        };
        let sizes = self.admit(self.op.result(0), &(0..starts.len()).map(within).collect::<Result<Vec<_>>>()?)?;
        let (mut corner, mut window) = (vec![b.index(0); sizes.len()], vec![None; sizes.len()]);
        for (axis, size) in sizes.iter().enumerate() {
            let span = self.atoms.max(&(&(&(size - 1) * &strides[axis]) + 1), &0.into());
            self.require_at_most(&span, &x.sizes[axis])?;
            let slack = &x.sizes[axis] - &span;
            let start = self.atoms.max(&self.atoms.min(&starts[axis], &slack), &0.into());
            let room = self.dims(&sizes)[axis];
            if let Some((start, stride)) = start.constant().zip(strides[axis].constant()) {
                let mut slice =
                    Slice { starts: vec![0; sizes.len()], limits: x.value.dims(), strides: vec![1; sizes.len()] };
                (slice.starts[axis], slice.strides[axis]) = (start.min(slice.limits[axis]), stride);
                x.value = self.room_along(b.strided_slice(x.value, slice), axis, room);
            } else if !size.varies() && strides[axis] == 1.into() {
                (corner[axis], window[axis]) = (self.start(self.all.plain(b, &starts[axis]), &slack), Some(room));
            } else {
                let positions = b.convert(self.positions(size), Element::I64);
                let steps = b.mul(positions, self.like(positions, &strides[axis]));
                x.value = self.along(&x, axis, b.add(steps, self.like(positions, &start)));
            }
        }
        if window.iter().any(Option::is_some) {
            x.value = b.dynamic_slice(x.value, &corner, &self.dims(&sizes));
        }
        let is_cut = x.sizes.iter().zip(&sizes).any(|(before, after)| after.varies() && before != after);
        let result = Array { value: x.value, sizes };
        Ok(if is_cut { self.sealed(result) } else { result })
    }

    pub fn pad(&self, mut x: Array, fill: Value, [low, high, interior]: [&[Size]; 3]) -> Result<Array> {
        let b = &self.b;
        for axis in 0..x.sizes.len() {
            let own = x.sizes[axis].clone();
            let gaps = &self.atoms.max(&(&own - 1), &0.into()) * &interior[axis];
            let size = &(&own + &gaps) + &(&low[axis] + &high[axis]);
            self.require_at_most(&0.into(), &interior[axis])?;
            let size = self.admit(fill, &[size])?.remove(0);
            let room = self.dims(std::slice::from_ref(&size))[0];
            if let Some((low, interior)) = low[axis].constant().zip(interior[axis].constant()) {
                let only = |amount: i64| (0..x.sizes.len()).map(|at| if at == axis { amount } else { 0 }).collect();
                let (given, is_cut) = (x.value.dims()[axis], self.atoms.bound(&high[axis]) == 0);
                let high = room - low - given - (given - 1).max(0) * interior;
                let masked = if is_cut && own.varies() && self.atoms.range(&own).low > 0 {
                    x.value
                } else {
                    self.mask(&x, &[axis], fill)
                };
                x = x.resized(
                    b.pad(masked, fill, Padding { low: only(low), high: only(high), interior: only(interior) }),
                    axis,
                    size,
                );
                continue;
            }
            let positions = b.convert(self.positions(&size), Element::I64);
            let (shifted, step) =
                (b.sub(positions, self.like(positions, &low[axis])), self.like(positions, &(&interior[axis] + 1)));
            let (place, zeros) = (b.div(shifted, step), b.zeros(positions));
            let is_inside = b.and(b.ge(shifted, zeros), b.lt(place, self.like(place, &own)));
            let (is_element, taken) =
                (b.and(is_inside, b.eq(b.mul(place, step), shifted)), self.along(&x, axis, place));
            let is_element = b.broadcast(is_element, &taken.dims(), &[axis]);
            x = x.resized(b.select(is_element, taken, b.broadcast_to(fill, &taken.dims())), axis, size);
        }
        Ok(self.sealed(x))
    }

    pub fn concatenate(&self, parts: &[Array], axis: usize) -> Result<Array> {
        let (b, total) = (&self.b, parts.iter().fold(Size::default(), |total, part| &total + &part.sizes[axis]));
        let across: Vec<Array> = parts.iter().map(|part| part.resized(part.value, axis, total.clone())).collect();
        let sizes = self.common_sizes(&across)?;
        self.check_room(&sizes)?;
        let fit = |part: &Array| {
            let mut own = sizes.clone();
            own[axis] = part.sizes[axis].clone();
            self.fitted(part.value, &own)
        };
        let parts: Vec<Array> = parts.iter().map(fit).collect();
        let direct = parts.iter().position(|part| part.sizes[axis].varies()).map_or(parts.len(), |first| first + 1);
        let values: Vec<Value> = parts.iter().map(|part| part.value).collect();
        let mut whole = self.fitted(b.concatenate(&pick(&values, &(0..direct).collect::<Vec<_>>()), axis), &sizes);
        let mut start = parts[..direct].iter().fold(Size::default(), |total, part| &total + &part.sizes[axis]);
        for part in &parts[direct..] {
            let (positions, dims) = (self.positions(&total), whole.value.dims());
            let moved = self.along(part, axis, b.sub(positions, self.like(positions, &start)));
            whole.value = b.select(self.is_live(&dims, axis, &start), whole.value, moved);
            start = &start + &part.sizes[axis];
        }
        Ok(if direct < parts.len() { self.sealed(whole) } else { whole })
    }
}
