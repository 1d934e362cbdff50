//! The rules for ops that take positions from data. Those are clamped to, or dropped at, the live size.

use hloc_common::sizes::{at_most, exactly};
use hloc_dialects::Result;
use hloc_dialects::ir::{Element, Region, Shape, Value};
use hloc_dialects::ops::{Gather, Scatter, other_axes};

use super::formula::Size;
use super::site::{Array, Site};

impl Site<'_> {
    /// The start of a window, as an `i64` of at most `slack`. A loop's counter that cannot pass it stays as it is.
    pub fn start(&self, start: Value, slack: &Size) -> Value {
        let most = exactly(self.all.value(&self.b, slack));
        let is_inside =
            !slack.varies() || at_most(start, None).zip(most).is_some_and(|(own, most)| own.is_within(&most));
        self.b.convert(if is_inside { self.signed(start) } else { self.clamp(start, slack) }, Element::I64)
    }

    fn corner(&self, x: &Array, starts: &[Value], window: &[Size]) -> Result<Vec<Value>> {
        let start = |axis: usize| {
            self.require_at_most(&window[axis], &x.sizes[axis])?;
            let slack = self.atoms.canonical(&(&x.sizes[axis] - &window[axis]));
            Ok(match slack.constant() {
                Some(0) => self.b.index(0),
                Some(_) if window[axis].varies() => self.b.convert(self.clamp(starts[axis], &slack), Element::I64),
                _ => self.start(starts[axis], &slack),
            })
        };
        (0..starts.len()).map(start).collect()
    }

    pub fn dynamic_slice(&self, x: Array, starts: &[Value], dims: &[i64]) -> Result<Array> {
        let sizes: Vec<Size> = dims.iter().map(|&size| size.into()).collect();
        Ok(Array { value: self.b.dynamic_slice(x.value, &self.corner(&x, starts, &sizes)?, dims), sizes })
    }

    pub fn dynamic_update_slice(&self, x: Array, update: Array, starts: &[Value]) -> Result<Array> {
        let (b, corner, rank) = (&self.b, self.corner(&x, starts, &update.sizes)?, starts.len());
        let is_whole = |axis: usize| self.atoms.canonical(&x.sizes[axis]) == self.atoms.canonical(&update.sizes[axis]);
        let room = |axis: usize| {
            if is_whole(axis) { x.value.dims()[axis] } else { update.value.dims()[axis].min(x.value.dims()[axis]) }
        };
        let update = update.with(self.room(update.value, &(0..rank).map(room).collect::<Vec<_>>()));
        let loose: Vec<usize> = update.sized_axes().into_iter().filter(|&axis| !is_whole(axis)).collect();
        if loose.is_empty() {
            return Ok(x.with(b.dynamic_update_slice(x.value, update.value, &corner)));
        }
        // The dead part of the update must not be written, so each live position is scattered.
        let batch = Shape::new(&hloc_dialects::ops::pick(&update.value.dims(), &loose), Element::I64);
        let place = |axis: usize| {
            let start = b.broadcast_to(corner[axis], &batch.dims);
            loose.iter().position(|&at| at == axis).map_or(start, |at| b.add(start, b.iota(&batch, at)))
        };
        let sizes = loose.iter().map(|&axis| update.sizes[axis].clone()).chain([(rank as i64).into()]).collect();
        let indices = Array { value: b.stack(&(0..rank).map(place).collect::<Vec<_>>(), loose.len()), sizes };
        let dims = Scatter {
            update_window_dims: other_axes(rank, &loose),
            scatter_dims_to_operand_dims: (0..rank).collect(),
            index_vector_dim: loose.len(),
            inserted_window_dims: loose,
            unique_indices: true,
            ..Scatter::default()
        };
        let replace = b.region(&[Shape::scalar(x.value.element()).ty(); 2], |_, both| vec![both[1]]);
        Ok(x.with(b.scatter(&[x.value], self.dropping_dead(&indices), &[update.value], dims, replace)[0]))
    }

    fn dropping_dead(&self, indices: &Array) -> Value {
        self.mask(indices, &indices.sized_axes(), self.b.index(-1))
    }

    /// Signed indices with an axis of components, which must have a fixed length.
    fn index_vectors(&self, mut indices: Array, axis: usize, components: usize) -> Result<Array> {
        let mut dims = indices.value.dims();
        if axis == dims.len() {
            dims.push(1);
            indices.sizes.push(1.into());
        }
        indices.sizes[axis] = self.agree(&indices.sizes[axis], &(components as i64).into())?;
        Ok(self.fitted(self.b.reshape(self.signed(indices.value), &dims), &indices.sizes))
    }

    /// Changes the components for which `change` gives something.
    fn each_component(&self, indices: &Array, axis: usize, change: impl Fn(usize, Value) -> Option<Value>) -> Array {
        let component = |at: i64| self.b.slice_axis(indices.value, axis, at, at + 1);
        let parts: Vec<_> =
            (0..indices.value.dims()[axis]).map(component).enumerate().map(|(at, x)| (x, change(at, x))).collect();
        if parts.iter().all(|(_, changed)| changed.is_none()) {
            return indices.clone();
        }
        indices.with(
            self.b.concatenate(&parts.into_iter().map(|(x, changed)| changed.unwrap_or(x)).collect::<Vec<_>>(), axis),
        )
    }

    pub fn gather(&self, mut x: Array, indices: Array, mut gather: Gather, window: &[Size]) -> Result<Array> {
        let mut indices = self.index_vectors(indices, gather.index_vector_dim, gather.start_index_map.len())?;
        for (&own, &other) in gather.operand_batching_dims.iter().zip(&gather.start_indices_batching_dims) {
            self.pair((&mut x, own), (&mut indices, other))?;
        }
        let (mut window, kept) =
            (window.to_vec(), Gather { slice_sizes: vec![1; window.len()], ..gather.clone() }.window_axes());
        for (axis, size) in window.iter_mut().enumerate() {
            if kept.contains(&axis) {
                self.require_at_most(size, &x.sizes[axis])?;
                *size = self.atoms.max(size, &0.into());
            } else {
                *size = x.value.dims()[axis].min(1).into();
            }
            if self.atoms.is_from_data(size) {
                *size = self.atoms.min(size, &x.sizes[axis]);
            }
        }
        gather.slice_sizes = self.dims(&window);
        let slack = |axis: usize| self.atoms.canonical(&(&x.sizes[axis] - &window[axis]));
        let indices = self.each_component(&indices, gather.index_vector_dim, |at, start| {
            let axis = gather.start_index_map[at];
            (x.sizes[axis].varies() || window[axis].varies()).then(|| self.clamp(start, &slack(axis)))
        });
        // The largest window must fit behind the largest start.
        let reach = |axis: usize| {
            gather.slice_sizes[axis]
                + if gather.start_index_map.contains(&axis) { self.atoms.bound(&slack(axis)) } else { 0 }
        };
        let room: Vec<i64> = (0..window.len()).map(|axis| x.value.dims()[axis].max(reach(axis))).collect();
        let mut sizes = indices.sizes.clone();
        sizes.remove(gather.index_vector_dim);
        gather.offset_dims.iter().zip(kept).for_each(|(&at, axis)| sizes.insert(at, window[axis].clone()));
        Ok(self.sealed(Array { value: self.b.gather(self.room(x.value, &room), indices.value, gather), sizes }))
    }

    pub fn scatter(&self, dims: Scatter, combine: Region) -> Result<Vec<Array>> {
        let (b, operands, count) = (&self.b, self.operands(), self.op.result_count());
        let (mut x, mut update) =
            (self.alike(&operands[..count])?.remove(0), self.alike(&operands[count + 1..])?.remove(0));
        let (vector, map) = (dims.index_vector_dim, dims.scatter_dims_to_operand_dims.clone());
        let mut indices = self.index_vectors(operands[count].clone(), vector, map.len())?;
        for (&own, &other) in dims.input_batching_dims.iter().zip(&dims.scatter_indices_batching_dims) {
            self.pair((&mut x, own), (&mut indices, other))?;
        }
        let batch = other_axes(update.sizes.len(), &dims.update_window_dims);
        for (&own, other) in batch.iter().zip(other_axes(indices.sizes.len(), &[vector])) {
            self.pair((&mut update, own), (&mut indices, other))?;
        }
        let (mut window, mut is_ragged) = (vec![Size::from(1); x.sizes.len()], map.is_empty());
        for (axis, &from) in dims.window_axes(x.sizes.len()).into_iter().zip(&dims.update_window_dims) {
            self.require_at_most(&update.sizes[from], &x.sizes[axis])?;
            window[axis] = self.atoms.canonical(&update.sizes[from]);
            is_ragged |=
                window[axis].varies() && (map.contains(&axis) || window[axis] != self.atoms.canonical(&x.sizes[axis]));
        }
        let canonical = |x: &Array| x.sizes.iter().map(|size| self.atoms.canonical(size)).collect::<Vec<_>>();
        let fit = |arrays: &[Array], like: &Array| {
            arrays.iter().map(|x| self.fitted(x.value, &canonical(like)).value).collect::<Vec<_>>()
        };
        let (inputs, updates) = (fit(&operands[..count], &x), fit(&operands[count + 1..], &update));
        let indices = self.each_component(&self.fitted(indices.value, &canonical(&indices)), vector, |at, start| {
            let (size, window) = (&x.sizes[map[at]], &window[map[at]]);
            let is_inside = || b.and(b.ge(start, b.zeros(start)), b.le(start, self.like(start, &(size - window))));
            (size.varies() || is_ragged)
                .then(|| b.select(is_inside(), start, b.like_int(start, if is_ragged { -(1 << 30) } else { -1 })))
        });
        let results = match is_ragged && !x.sizes.is_empty() {
            true => {
                let (places, dims) = self.element_places(&x, &update.with(updates[0]), indices.value, dims);
                b.scatter(&inputs, places, &updates, dims, combine)
            }
            false => b.scatter(&inputs, self.dropping_dead(&indices), &updates, dims, combine),
        };
        Ok(results.into_iter().map(|result| x.with(result)).collect())
    }

    /// A scatter of single elements, for windows that are only partly live.
    fn element_places(&self, x: &Array, update: &Array, indices: Value, dims: Scatter) -> (Value, Scatter) {
        let (b, rank, shape) = (&self.b, x.sizes.len(), update.value.shape().with_element(Element::I64));
        let batch = other_axes(shape.rank(), &dims.update_window_dims);
        let mut places = vec![b.full(&shape, 0.0); rank];
        for (axis, &from) in dims.window_axes(rank).into_iter().zip(&dims.update_window_dims) {
            places[axis] = b.iota(&shape, from);
        }
        for (&axis, &from) in dims.input_batching_dims.iter().zip(&dims.scatter_indices_batching_dims) {
            places[axis] = b.iota(&shape, batch[from - usize::from(from > dims.index_vector_dim)]);
        }
        for (at, &axis) in dims.scatter_dims_to_operand_dims.iter().enumerate() {
            let start = b.convert(b.take(indices, dims.index_vector_dim, at as i64), Element::I64);
            places[axis] = b.add(places[axis], b.broadcast(start, &shape.dims, &batch));
        }
        let places = Array {
            value: b.stack(&places, shape.rank()),
            sizes: [&update.sizes[..], &[(rank as i64).into()]].concat(),
        };
        let (inserted_window_dims, scatter_dims_to_operand_dims) = ((0..rank).collect(), (0..rank).collect());
        let dims = Scatter {
            inserted_window_dims,
            scatter_dims_to_operand_dims,
            index_vector_dim: shape.rank(),
            ..Scatter::default()
        };
        (self.dropping_dead(&places), dims)
    }
}
