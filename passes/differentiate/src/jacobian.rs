//! Gradients and Jacobians: one sweep in the cheaper mode, batched over the rows of an identity matrix.

use hloc_common::batch::{Batch, stacked};
use hloc_dialects::ir::{Element, Shape, Value};
use hloc_dialects::ops::gradient::Derivative;
use hloc_dialects::ops::{Builder, pick};
use hloc_dialects::{Error, Result};

use crate::activity::dependents;
use crate::engine::Engine;
use crate::scope::Scope;
use crate::{Mode, custom};

/// Rows are batched only so far that no batched value is larger than this, unless a single row of it is.
const LARGEST_BATCH: i64 = 16 << 20;

fn count(values: &[Value]) -> i64 {
    values.iter().map(|value| value.shape().count()).sum()
}

/// The callee's results, and one block for each result and argument. `scope` holds the callee.
pub fn blocks(
    engine: &mut Engine,
    b: &Builder,
    derivative: &Derivative,
    scope: Scope,
    arguments: &[Value],
) -> Result<(Vec<Value>, Vec<Value>)> {
    let (value_count, results) = (scope.block.returned().len(), pick(&scope.block.returned(), &derivative.results));
    let any_complex = |values: &[Value]| values.iter().any(|value| value.element().is_complex());
    let mode = match (any_complex(arguments), any_complex(&results)) {
        (true, true) => {
            let error = Error::at(b.loc, "a complex function of complex arguments has no single Jacobian");
            return Err(error.note("use a jvp or a vjp, or take the real and imaginary parts as separate results"));
        }
        (false, true) => Mode::Forward,
        (true, false) => Mode::Reverse,
        _ if count(arguments) > count(&results) || count(&results) == 1 => Mode::Reverse,
        _ if scope.holder.walk().into_iter().any(custom::needs_reverse) => Mode::Reverse,
        _ => Mode::Forward,
    };
    let shapes = |values: &[Value]| values.iter().map(|value| value.shape()).collect::<Vec<_>>();
    let (argument_shapes, result_shapes) = (shapes(arguments), shapes(&results));
    tracing::debug!("a Jacobian of {} by {} in {} mode", count(&results), count(arguments), mode.name());
    engine.sweep(&scope, derivative, mode)?;

    let seeds = scope.block.arguments().split_off(arguments.len());
    let is_single = count(&seeds) <= 1;
    let mut values = if is_single {
        let ones: Vec<Value> = seeds.iter().map(|&seed| b.like(seed, 1.0)).collect();
        scope.splice(b, &[arguments, &ones].concat())
    } else {
        let own_row = |b: &Builder, grid: &Shape, first: i64| b.add(b.iota(grid, 1), b.full_int(grid, first));
        batched_sweeps(b, scope, arguments, value_count, (count(&seeds), &own_row))
    };
    let rows = values.split_off(value_count);

    let mut blocks = Vec::new();
    for (result, result_shape) in result_shapes.iter().enumerate() {
        for (argument, argument_shape) in argument_shapes.iter().enumerate() {
            let dims = [&result_shape.dims[..], &argument_shape.dims].concat();
            let (all, seeded, position) = match mode {
                Mode::Forward => (rows[result], &argument_shapes, argument),
                Mode::Reverse => (rows[argument], &result_shapes, result),
            };
            let (first, size) = (seeded[..position].iter().map(Shape::count).sum(), seeded[position].count());
            let part = match mode {
                _ if dims.contains(&0) => b.full(&all.shape().with_dims(&dims), 0.0),
                _ if is_single => all,
                Mode::Reverse => b.slice_axis(all, 0, first, first + size),
                Mode::Forward => b.transpose(
                    b.slice_axis(all, 0, first, first + size),
                    &(1..all.rank()).chain([0]).collect::<Vec<_>>(),
                ),
            };
            blocks.push(b.reshape(part, &dims));
        }
    }
    Ok((values, blocks))
}

/// For the elements of one seed, numbered from the last argument on, the row in which each is 1: along axis 1 of a grid.
pub type RowOfSeeds<'a> = &'a dyn Fn(&Builder, &Shape, i64) -> Value;

/// The scope's results. Each derivative has a new first axis of `total` rows.
pub fn batched_sweeps(
    b: &Builder,
    scope: Scope,
    arguments: &[Value],
    value_count: usize,
    (total, row_of): (i64, RowOfSeeds),
) -> Vec<Value> {
    let (block, seeds) = (scope.block, scope.block.arguments().split_off(arguments.len()));
    block.arguments().into_iter().zip(arguments).for_each(|(own, &given)| own.replace_uses_with(given));
    let dependent = dependents(block, &seeds);

    // What depends on no seed is computed once for all rows.
    for op in block.body_ops() {
        if op.inputs().into_iter().all(|input| input.block() != Some(block)) {
            b.insert(op);
        }
    }
    let widest = dependent.iter().map(|value| value.shape().bytes()).max().unwrap_or(1);
    let size = if !scope.holder.is_pure() { total } else { (LARGEST_BATCH / widest.max(1)).clamp(1, total) };
    let batches = (total + size - 1) / size;
    let size = (total + batches - 1) / batches;
    let run = |b: &Builder, first_row: Value| {
        let mut batch = Batch::new(size, &dependent);
        let mut offset = 0;
        for &seed in &seeds {
            let grid = Shape::new(&[size, seed.shape().count()], Element::I64);
            let rows = b.add(b.iota(&grid, 0), b.broadcast_to(first_row, &grid.dims));
            let identity = b.convert(b.eq(rows, row_of(b, &grid, offset)), seed.element().real());
            batch.map(seed, b.reshape(b.cast(identity, seed.element()), &stacked(seed, size).dims));
            offset += seed.shape().count();
        }
        batch.copy_ops(b, &block.body_ops());
        let results = block.returned().into_iter().enumerate();
        results
            .map(|(index, result)| if index < value_count { batch.plain(b, result) } else { batch.batched(b, result) })
            .collect::<Vec<_>>()
    };
    let results = if batches == 1 {
        run(b, b.index(0))
    } else {
        let start = |(index, value): (usize, Value)| {
            if index < value_count { b.zeros(value) } else { b.full(&stacked(value, total), 0.0) }
        };
        let starts: Vec<Value> = block.returned().into_iter().enumerate().map(start).collect();
        b.for_loop(b.index(batches), &starts, |b, batch, so_far| {
            // The last batch overlaps the one before, so that all have one size.
            let first_row = b.min(b.mul(batch, b.index(size)), b.index(total - size));
            let mut results = run(b, first_row);
            for (rows, &all) in results.iter_mut().zip(so_far).skip(value_count) {
                let corner = [vec![first_row], vec![b.index(0); all.rank() - 1]].concat();
                *rows = b.dynamic_update_slice(all, *rows, &corner);
            }
            results
        })
    };
    scope.discard();
    results
}
