//! `expand-select-and-scatter`: finds each window's winner with a `reduce_window`, then sends the source there.

use hloc_dialects::Result;
use hloc_dialects::ir::{Element, Op, Shape, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::{Builder, Kind, Padding, Scatter, Window};

pub fn expand_select_and_scatter(module: Op) -> Result<()> {
    let optimize = MachineModel::of(module).optimize;
    for op in module.walk() {
        let Kind::SelectAndScatter(window) = op.kind() else { continue };
        let b = Builder::before(op);
        let result = op.result(0).shape();
        let (source, init) = (b.convert(op.operand(1), result.element), b.convert(op.operand(2), result.element));
        let tiles = window.sizes == window.strides && window.padding.iter().all(|&padding| padding == (0, 0));
        let expanded = match source.shape().count() * result.count() {
            0 => b.broadcast_to(init, &result.dims),
            _ if tiles && optimize => spread_over_tiles(&b, op, &window, source, init),
            _ => scatter_to_winners(&b, op, window, source, init),
        };
        op.replace_with(&[expanded]);
    }
    Ok(())
}

/// The row-major position of each element, counting only along `axes`.
fn positions(b: &Builder, dims: &[i64], axes: &[usize]) -> Value {
    let shape =
        Shape::new(dims, if dims.iter().product::<i64>() < i32::MAX.into() { Element::I32 } else { Element::I64 });
    let own: Vec<i64> = axes.iter().map(|&axis| dims[axis]).collect();
    let flat = b.iota(&shape.with_dims(&[own.iter().product()]), 0);
    b.broadcast(b.reshape(flat, &own), dims, axes)
}

/// The position of the element that the op selects in each window; -1 in a window of padding alone.
fn winners(b: &Builder, op: Op, x: Value, positions: Value, window: Window) -> Value {
    let inits = [b.scalar(x.element(), 0.0), b.scalar(positions.element(), -1.0)];
    let is_padded = window.padding.iter().any(|&padding| padding != (0, 0));
    let choose = b.region(&[inits[0].ty(), inits[1].ty()].repeat(2), |b, pairs| {
        let is_real = |position: Value| b.ge(position, b.like(position, 0.0));
        let keeps = b.and(is_real(pairs[1]), b.inline(op.body(), &[pairs[0], pairs[2]])[0]);
        let keeps = if is_padded { b.or(keeps, b.not(is_real(pairs[3]))) } else { keeps };
        vec![b.select(keeps, pairs[0], pairs[2]), b.select(keeps, pairs[1], pairs[3])]
    });
    b.reduce_window(&[x, positions], &inits, window, choose)[1]
}

fn scatter_to_winners(b: &Builder, op: Op, window: Window, source: Value, init: Value) -> Value {
    let shape = op.result(0).shape();
    let winners =
        winners(b, op, op.operand(0), positions(b, &shape.dims, &(0..shape.rank()).collect::<Vec<_>>()), window);
    let dims = Scatter {
        inserted_window_dims: vec![0],
        scatter_dims_to_operand_dims: vec![0],
        index_vector_dim: shape.rank(),
        ..Scatter::default()
    };
    let flat =
        b.scatter(&[b.broadcast_to(init, &[shape.count()])], winners, &[source], dims, b.copy_region(op.region(1)));
    b.reshape(flat[0], &shape.dims)
}

/// Where windows tile the input, each element only has to ask whether it won its own.
fn spread_over_tiles(b: &Builder, op: Op, window: &Window, source: Value, init: Value) -> Value {
    let (whole, counts) = (op.operand(0).dims(), source.dims());
    let covered: Vec<i64> = counts.iter().zip(&window.sizes).map(|(count, size)| count * size).collect();
    let split: Vec<i64> = counts.iter().zip(&window.sizes).flat_map(|(&count, &size)| [count, size]).collect();
    let (outer, inner): (Vec<usize>, Vec<usize>) = (0..whole.len()).map(|axis| (2 * axis, 2 * axis + 1)).unzip();
    let tiles = b.reshape(b.slice(op.operand(0), &vec![0; whole.len()], &covered), &split);
    let positions = positions(b, &split, &inner);
    let sizes: Vec<i64> = window.sizes.iter().flat_map(|&size| [1, size]).collect();
    let winners = b.reshape(winners(b, op, tiles, positions, Window::new(&sizes)), &counts);

    let [winners, source] = [winners, source].map(|x| b.broadcast(x, &split, &outer));
    let inits = b.broadcast_to(init, &split);
    let combined = hloc_common::regions::map(b, op.loop_body(), &[inits, source])[0];
    let spread = b.reshape(b.select(b.eq(winners, positions), combined, inits), &covered);
    let (zeros, high) =
        (vec![0; whole.len()], whole.iter().zip(&covered).map(|(all, covered)| all - covered).collect());
    b.pad(spread, init, Padding { low: zeros.clone(), high, interior: zeros })
}
