//! How far an op passes the leading axes of its index on to an operand unchanged. Axes of size 1 do not count.
//!
//! Two groups can share the loops over those axes without computing anything twice.

use hloc_dialects::ir::Op;
use hloc_dialects::ops::{Fate, Kind, long_axes, other_axes};

/// With `as_root`, the index is over the space of an update, a scatter or a reduction, not over its result.
pub fn aligned_axes(op: Op, kind: &Kind, operand: usize, as_root: bool) -> usize {
    type IsSame<'a> = dyn Fn(&(usize, usize)) -> bool + 'a;
    let from = long_axes(&op.operand(operand).dims());
    let (own, is_same): (_, &IsSame) = match kind {
        Kind::Scatter(scatter) if operand == op.result_count() => (op.operand(operand + 1), &|&(from, to)| {
            let batch = other_axes(op.operand(operand + 1).rank(), &scatter.update_window_dims);
            from != scatter.index_vector_dim && batch[from - usize::from(from > scatter.index_vector_dim)] == to
        }),
        _ if as_root => return from.len(),
        Kind::Dot(_) | Kind::Convolution(_) => return 0,
        _ => (op.result(0), &|&(from, to)| op.fate(kind, operand, from) == Fate::Same(to)),
    };
    from.into_iter().zip(long_axes(&own.dims())).take_while(is_same).count()
}
