//! Points the lookups of rows in a constant table at its panels, so that an embedding that is also the output layer is
//! stored once, and one of 4-bit codes takes half a byte for each.

use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::ops::contraction::Axis;
use hloc_dialects::ops::narrow::{Packing, Product, Roles};
use hloc_dialects::ops::{Builder, Gather, Kind};

use super::pack::Stored;

/// Smaller tables save less than the code to unpack them takes.
const LEAST_HALVED_BYTES: i64 = 1 << 14;

pub fn is_one_row(sizes: &[i64], table: Value) -> bool {
    sizes.len() > 1 && sizes[0] == 1 && sizes[1..] == table.dims()[1..]
}

/// The row numbers that `op` looks up in its first operand, if it takes whole rows and leaves them last.
pub fn rows_taken(op: Op) -> Option<Value> {
    let table = *op.operands().first()?;
    let is_whole = |sizes: &[i64]| is_one_row(sizes, table);
    match op.kind() {
        Kind::DynamicSlice { sizes } if is_whole(&sizes) => Some(op.operand(1)),
        Kind::Gather(gather) if is_whole(&gather.slice_sizes) && gather.start_index_map == [0] => {
            let first_offset = op.result(0).rank() - gather.offset_dims.len();
            let is_last = gather.offset_dims.iter().all(|&axis| axis >= first_offset);
            (is_last && gather.operand_batching_dims.is_empty() && op.operand(1) != table).then(|| op.operand(1))
        }
        _ => None,
    }
    .filter(|rows| rows.shape().count() > 0 && table.dims()[0] <= i32::MAX.into())
}

pub fn take_rows(b: &Builder, matrix: Value, rows: Value, by_gather: bool) -> Value {
    let slice_sizes = vec![1, matrix.dims()[1]];
    if !by_gather {
        return b.dynamic_slice(matrix, &[rows, b.like_int(rows, 0)], &slice_sizes);
    }
    let (offset_dims, first) = (vec![1], vec![0]);
    let gather = Gather {
        offset_dims,
        collapsed_slice_dims: first.clone(),
        start_index_map: first,
        index_vector_dim: 1,
        slice_sizes,
        ..Gather::default()
    };
    b.gather(matrix, b.reshape(rows, &[rows.shape().count(), 1]), gather)
}

fn lookups(table: Value) -> Vec<Op> {
    let users = table.uses().into_iter().filter(|at| at.index == 0).map(|at| at.op);
    users.filter(|&op| rows_taken(op).is_some()).collect()
}

/// `panels` hold what `roles` address in `table`.
pub fn redirect(table: Value, panels: Value, roles: &Roles, buffer: usize, packing: Packing) {
    let mut unit = 1;
    let in_order = roles.columns.iter().chain(roles.groups).chain(roles.within).rev().all(|axis| {
        let is_next = axis.size == 1 || axis.strides[buffer] == unit;
        unit *= axis.size;
        is_next
    });
    let count = hloc_dialects::ops::contraction::count;
    let has_rows = table.dims().first() == Some(&count(roles.columns)) && unit == table.shape().count();
    if in_order && has_rows && count(roles.batch) == 1 && count(roles.within) % packing.run == 0 {
        lookups(table).into_iter().for_each(|op| look_up(op, panels, packing));
    }
}

/// Stores the 4-bit tables that are only looked up two codes to a byte.
pub fn halve(table: Value) {
    let (users, count) = (lookups(table), table.shape().count());
    if count < LEAST_HALVED_BYTES || users.is_empty() || users.len() < table.uses().len() {
        return;
    }
    let (rows, length) = (table.dims()[0], count / table.dims()[0]);
    let Some(stored) = Stored::of(table).filter(|_| length % 8 == 0) else { return };
    let Some(is_signed) = stored.nibbles() else { return };
    let bias = if is_signed { 8 } else { 0 };
    let packing = Packing { product: Product::Float, width: 1, bits: 4, run: 8, bias, is_signed: false };
    let [columns, within] = [(rows, length), (length, 1)].map(|(size, stride)| [Axis::new(size, vec![stride])]);
    let roles = Roles { batch: &[], rows: &[], columns: &columns, groups: &[], within: &within };
    let panels = stored.codes(&Builder::before(users[0]), &roles, (0, 0), packing);
    users.into_iter().for_each(|op| look_up(op, panels, packing));
    hloc_common::dead::erase_if_dead(table);
}

fn look_up(op: Op, panels: Value, packing: Packing) {
    let (b, table) = (Builder::before(op), op.operand(0));
    let rows = rows_taken(op).expect("a lookup");
    let wide = if rows.element().is_unsigned() { Element::U64 } else { Element::I64 };
    let wide = if rows.element() == Element::I32 { Element::I32 } else { wide };
    let (count, height) = (rows.shape().count(), table.dims()[0]);
    let rows = b.convert(b.reshape(rows, &[count, 1]), wide);
    let rows = b.convert(b.clamp(b.like_int(rows, 0), rows, b.like_int(rows, height - 1)), Element::I32);
    let width = b.like_int(rows, packing.width);
    let starts = b.concatenate(&[b.div(rows, width), b.rem(rows, width)], 1);

    let (words, word) = (table.shape().count() / height / packing.run, packing.word_bytes() / table.element().bytes());
    let gather = Gather {
        offset_dims: vec![1, 2],
        collapsed_slice_dims: vec![0, 2],
        start_index_map: vec![0, 2],
        index_vector_dim: 1,
        slice_sizes: vec![1, words, 1, word],
        ..Gather::default()
    };
    let dims = [panels.shape().count() / (words * packing.width * word), words, packing.width, word];
    let mut codes = b.gather(b.reshape(panels, &dims), starts, gather);
    if packing.bits == 4 {
        let nibble = |index: i64| {
            let bit = packing.bit_of(index);
            let byte = b.slice_axis(codes, 2, bit / 8, bit / 8 + 1);
            let top = b.shl(byte, b.like_int(byte, 4 - bit % 8));
            let four = b.like_int(byte, 4);
            if packing.is_signed { b.shr_arithmetic(top, four) } else { b.shr_logical(top, four) }
        };
        codes = b.concatenate(&(0..8).map(nibble).collect::<Vec<_>>(), 2);
    }
    if packing.bias != 0 {
        codes = b.sub(codes, b.like_int(codes, packing.bias));
    }
    op.replace_with(&[b.reshape(codes, &op.result(0).dims())]);
}
