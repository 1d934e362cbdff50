//! The general way to the nonzeros: one sweep for each colour, all in one batch, and a gather from what they give.

use hloc_dialects::ir::{Element, Literal, Shape, Value};
use hloc_dialects::ops::{Builder, Gather};

use super::Linear;
use super::colouring::{Colouring, Cover, NONE};
use super::elements::count_of;
use super::pattern::{Blocks, Lines};
use crate::jacobian::batched_sweeps;

/// Which sweep gives an entry, and which of its derivatives that is.
struct Source {
    mode: usize,
    colour: u32,
    derivative: usize,
}

/// The function's results and the blocks. `linear` is in the first mode of `cover`, and `other` in the second.
pub fn jacobian(b: &Builder, modes: (Linear, Option<Linear>), cover: &Cover, blocks: &Blocks) -> [Vec<Value>; 2] {
    let is_transposed = modes.0.is_transposed();
    let source = |row: usize, column: usize| {
        let pair = if is_transposed { [column, row] } else { [row, column] };
        let mode = cover.mode_of(pair[0], pair[1]);
        Source { mode, colour: cover.colourings[mode].of_seed[pair[1 - mode]], derivative: pair[mode] }
    };
    recover(b, [modes.0].into_iter().chain(modes.1).zip(&cover.colourings).collect(), blocks, source)
}

pub fn hessian(
    b: &Builder,
    linear: Linear,
    (lines, colouring): (&Lines, &Colouring),
    blocks: &Blocks,
) -> [Vec<Value>; 2] {
    let alone: Vec<Vec<bool>> = lines.iter().map(|line| colouring.alone(line)).collect();
    let source = |row: usize, column: usize| {
        let is_alone = |line: usize, at: usize| lines[line].binary_search(&(at as u32)).is_ok_and(|at| alone[line][at]);
        let (derivative, seed) = if is_alone(row, column) { (row, column) } else { (column, row) };
        assert!(is_alone(derivative, seed), "a star colouring gives every entry");
        Source { mode: 0, colour: colouring.of_seed[seed], derivative }
    };
    recover(b, vec![(linear, colouring)], blocks, source)
}

fn table(b: &Builder, numbers: &[i64]) -> Value {
    b.constant(Literal::from_ints(&Shape::new(&[numbers.len() as i64], Element::I64), numbers))
}

/// The function's results, and each derivative with a first axis of colours.
fn sweep(b: &Builder, linear: Linear, colouring: &Colouring) -> [Vec<Value>; 2] {
    let seeds = |b: &Builder, grid: &Shape, first: i64| {
        let colours = colouring.of_seed[first as usize..][..grid.dims[1] as usize].iter();
        let colours: Vec<i64> = colours.map(|&colour| if colour == NONE { -1 } else { colour.into() }).collect();
        b.broadcast_to(table(b, &colours), &grid.dims)
    };
    let count = colouring.count.max(1) as i64;
    let mut values = batched_sweeps(b, linear.scope, &linear.given, linear.value_count, (count, &seeds));
    let derivatives = values.split_off(linear.value_count);
    [values, derivatives]
}

fn recover(
    b: &Builder,
    modes: Vec<(Linear, &Colouring)>,
    blocks: &Blocks,
    source: impl Fn(usize, usize) -> Source,
) -> [Vec<Value>; 2] {
    let (mut values, mut arrays) = (None, Vec::new());
    // For each derivative of each mode: where it is among all arrays, and how far the next colour is from there.
    let (mut places, mut total) = (Vec::new(), 0);
    for (linear, colouring) in modes {
        let [own, derivatives] = sweep(b, linear, colouring);
        values.get_or_insert(own);
        let mut own_places = Vec::new();
        for array in derivatives {
            let width = count_of(array) / colouring.count.max(1);
            own_places.extend((0..width).map(|at| (total + at, width)));
            total += count_of(array);
            arrays.push(array);
        }
        places.push(own_places);
    }
    let element = arrays.iter().map(|array| array.element()).reduce(|x, y| if x == y { x } else { Element::F64 });
    let element = element.expect("there is a derivative");
    let all = b.concatenate(&arrays.iter().map(|&array| b.flatten(b.convert(array, element))).collect::<Vec<_>>(), 0);
    let block = |block: usize| {
        let position = |(row, column)| {
            let Source { mode, colour, derivative } = source(row, column);
            let (first, width) = places[mode][derivative];
            (first + width * colour as usize) as i64
        };
        let positions: Vec<i64> = blocks.entries(block).map(position).collect();
        if positions.is_empty() {
            return b.full(&Shape::new(&[0], element), 0.0);
        }
        let (collapsed_slice_dims, start_index_map, slice_sizes) = (vec![0], vec![0], vec![1]);
        let each =
            Gather { collapsed_slice_dims, start_index_map, index_vector_dim: 1, slice_sizes, ..Gather::default() };
        b.gather(all, table(b, &positions), each)
    };
    [values.unwrap_or_default(), (0..blocks.patterns.len()).map(block).collect()]
}
