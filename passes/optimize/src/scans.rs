//! `form-scan-kernels`: `cumsum` and its kin arrive as a `reduce_window` as long as the axis, which is quadratic.
//! Each gets a kernel of the `scan` family, which runs along the axis once.

use hloc_dialects::Result;
use hloc_dialects::ir::{Attr, Op};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::{BinaryOp, Builder, Kind, SMALL_REDUCTION, Window, wrap_in_kernel};

pub fn form_scan_kernels(module: Op) -> Result<()> {
    if !MachineModel::of(module).optimize {
        return Ok(());
    }
    for op in crate::regions::ops_outside_kernels(module) {
        if let Some((axis, backward)) = as_scan(op) {
            let kernel = wrap_in_kernel(&Builder::before(op), "scan", &[op], &op.results());
            kernel.set_attr("axis", Attr::int(axis as i64));
            kernel.set_attr("backward", Attr::bool(backward));
            op.replace_with(&kernel.results());
        }
    }
    Ok(())
}

fn as_scan(op: Op) -> Option<(usize, bool)> {
    let Kind::ReduceWindow(window) = op.kind() else { return None };
    let (x, combiner) = (op.operand(0), op.body().as_combiner()?);
    let axis = window.sizes.iter().position(|&size| size > SMALL_REDUCTION)?;
    let (size, init) = (x.dims()[axis], op.operand(1).literal()?.float(0));
    // The padding makes the initial value count many times, which must not matter.
    let is_harmless = match combiner {
        BinaryOp::Add => init == 0.0,
        BinaryOp::Mul => init == 1.0,
        other => matches!(other, BinaryOp::Max | BinaryOp::Min | BinaryOp::And | BinaryOp::Or),
    };
    let backward = window.padding[axis].0 == 0;
    let mut running = Window::new(&vec![1; x.rank()]);
    (running.sizes[axis], running.padding[axis]) = (size, if backward { (0, size - 1) } else { (size - 1, 0) });
    (is_harmless && window == running && op.result(0).ty() == x.ty()).then_some((axis, backward))
}
