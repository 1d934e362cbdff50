//! `chlo.scan` as a counted loop. The body takes slices of the inputs, then carries, and gives outputs, then carries.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::Builder;

pub fn expand(b: &Builder, op: Op) -> Vec<Value> {
    let (operands, body) = (op.operands(), op.body());
    // Only the inputs have an axis more than the body's arguments.
    let input_count = operands.iter().zip(body.arguments()).take_while(|(x, slice)| x.rank() > slice.rank()).count();
    let (inputs, inits) = operands.split_at(input_count);
    let output_count = op.result_count() - inits.len();
    let axis = op.int_attr("dimension").unwrap_or(0) as usize;
    let length = inputs.first().map(|input| input.dims()[axis]).or(op.int_attr("scan_dim_size")).unwrap_or(0);

    let blank = |slice: &Value| {
        let mut shape = slice.shape();
        shape.dims.insert(axis, length);
        b.full(&shape, 0.0)
    };
    let state: Vec<Value> = body.returned()[..output_count].iter().map(blank).chain(inits.iter().copied()).collect();
    if length == 0 {
        return state;
    }
    b.for_loop(b.index(length), &state, |b, trip, state| {
        let position = if op.flag("is_reverse") { b.sub(b.index(length - 1), trip) } else { trip };
        let slices = inputs.iter().map(|&input| b.read_at(input, axis, position));
        let mut next = b.inline(body, &slices.chain(state[output_count..].iter().copied()).collect::<Vec<_>>());
        for (slice, &output) in next.iter_mut().zip(&state[..output_count]) {
            *slice = b.write_at(output, axis, position, *slice);
        }
        next
    })
}
