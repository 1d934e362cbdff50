//! `limit-kernels`: tells each kernel how far its loops are needed, and passes it the sizes that this takes.
//!
//! A loop may run past its limit to the end of a step: buffers have room for it, and masks are still there.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::contraction::Contraction;
use hloc_dialects::ops::{Extent, Kernel, Kind, Root, long_axes, other_axes};
use hloc_dialects::{Result, keys, op};

use super::needs::{Need, Needs, covered_axis, union};
use super::{available, filled, size_for};

pub fn limit_kernels(module: Op) -> Result<()> {
    if !super::has_size_ops(module) {
        return Ok(());
    }
    let needs = Needs::of(module);
    let kernels = crate::regions::ops_outside_kernels(module).into_iter().filter(|op| op.name() == op::KERNEL);
    for kernel in kernels.filter(|kernel| super::has_sizes(module) && kernel.attr("inline").is_none()) {
        let mut used: Vec<Extent> = Vec::new();
        let mut set = |op: Op, limits: Need| {
            let limits: Need = limits.into_iter().map(|limit| available(kernel, limit)).collect();
            if limits.iter().any(Option::is_some) {
                op.set(keys::LIMITS, limits.iter().map(|limit| Extent::attr(limit.as_ref())).collect());
                used.extend(limits.into_iter().flatten());
            }
        };
        match Kernel(kernel).family() {
            "loop" => {
                set(kernel, of_domain(kernel, &needs));
                for op in Kernel(kernel).ops() {
                    let Kind::Reduce { axes } = op.kind() else { continue };
                    set(
                        op,
                        (0..op.operand(0).rank())
                            .map(|axis| axes.contains(&axis).then(|| filled::reduced(op, axis))?)
                            .collect(),
                    );
                }
            }
            "dense" | "narrow" => {
                let nest = Kernel(kernel).ops().pop().and_then(Contraction::of);
                used.extend(nest.iter().flat_map(Contraction::all_axes).filter_map(|axis| axis.limit.clone()));
            }
            "layout" | "extern" | "fft" => {}
            _ if kernel.results().iter().all(|result| result.rank() == kernel.result(0).rank()) => {
                set(kernel, needs.of_results(kernel).unwrap_or_default());
            }
            _ => {}
        }
        let numbers: std::collections::BTreeSet<i64> = used.iter().flat_map(Extent::numbers).collect();
        let sizes: Vec<Value> =
            numbers.iter().map(|&number| size_for(kernel, number).expect("it was available")).collect();
        if !sizes.is_empty() {
            sizes.iter().for_each(|size| _ = kernel.body().add_argument(size.ty(), size.loc()));
            kernel.set_operands(&[kernel.operands(), sizes].concat());
            kernel.set(keys::SIZES, numbers.into_iter().collect());
        }
    }
    module.walk().into_iter().filter(|op| op.name() == op::SIZE).for_each(|op| op.replace_with(&op.operands()));
    Ok(())
}

fn of_domain(kernel: Op, needs: &Needs) -> Need {
    let of_root = |value: Value| {
        let (root, of_value) = (Root::of(value, true), |x: Value, axis: usize| needs.along(x, axis));
        let along = |axis: usize| match root {
            Root::Store(value) => of_value(value, axis),
            Root::Update(op) => of_value(op.result(0), axis),
            Root::Scatter(op) => filled::scattered(op, axis)
                .map(|found| found.0)
                .or_else(|| needs.of_results(op)?[covered_axis(op, axis)?].clone()),
            Root::Accumulate(op, _) => {
                let kept = other_axes(op.operand(0).rank(), &op.axes_attr("dimensions").unwrap_or_default());
                kept.iter()
                    .position(|&at| at == axis)
                    .map_or_else(|| filled::reduced(op, axis), |at| of_value(value, at))
            }
        };
        long_axes(&root.space()).into_iter().map(along).collect::<Need>()
    };
    let all = kernel
        .body()
        .returned()
        .into_iter()
        .map(of_root)
        .reduce(|x, y| x.iter().zip(&y).map(|(x, y)| union(x, y)).collect());
    all.into_iter().flatten().take(kernel.ints_attr("domain").unwrap_or_default().len()).collect()
}
