//! Collectives in a program for one device, as `pmap` and `shard_map` write them there: each passes its data on.

use hloc_dialects::ir::{Attr, Op, Value};
use hloc_dialects::op::{self, Class};
use hloc_dialects::ops::Builder;

/// What stands for `op`, if it is a collective in which only this device takes part.
pub fn alone(b: &Builder, op: Op) -> Option<Vec<Value>> {
    if op::class(op.name()) != Some(Class::Collective) {
        return None;
    }
    let counts = ["mhlo.num_replicas", "mhlo.num_partitions"].map(|name| op.root().attr(name).and_then(Attr::as_int));
    if counts.iter().flatten().any(|&count| count != 1) {
        return None;
    }
    let devices = op.attr("replica_groups").or(op.attr("source_target_pairs"))?.as_ints();
    let passed_on = |(operand, result): (Value, Value)| {
        (operand.dims() == result.dims()).then(|| b.convert(operand, result.element()))
    };
    match (op.name(), devices.as_deref()) {
        // A device that nobody sends to gets zeros.
        (op::COLLECTIVE_PERMUTE, Some([])) => Some(vec![b.zeros(op.result(0))]),
        (_, Some(devices)) if devices.iter().any(|&device| device > 0) => None,
        // Groups that name the axes of a mesh do not say how large it is.
        (_, None) if counts[1].is_none() => None,
        _ => op.operands().into_iter().zip(op.results()).map(passed_on).collect(),
    }
}
