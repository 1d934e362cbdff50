//! `form-multiply-adds`: turns `a * b + c` into `fma` where the product has no other use, in epilogues too.
//!
//! This is decided here, once, and not by LLVM: a value that fusion computes in two kernels must be the same in both,
//! or `x == max(x)` could find no maximum.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::contraction::CONTRACT;
use hloc_dialects::ops::{BinaryOp, Builder, Kernel, Kind};
use hloc_dialects::{Result, op};

pub fn form_multiply_adds(module: Op) -> Result<()> {
    let target = MachineModel::of(module);
    if !target.optimize || !target.has_fma {
        return Ok(());
    }
    let outside = crate::regions::ops_outside_kernels(module);
    let inside = outside.iter().filter(|op| op.name() == op::KERNEL).flat_map(|&kernel| Kernel(kernel).ops());
    let products = inside.filter(|op| [CONTRACT, op::NARROW_CONTRACT].contains(&op.name()));
    let epilogues: Vec<Op> = products.flat_map(|op| op.body().ops()).collect();
    for op in outside.into_iter().chain(epilogues) {
        let Kind::Binary(sum @ (BinaryOp::Add | BinaryOp::Sub)) = op.kind() else { continue };
        let product = |x: Value| {
            let is_private = |mul: &Op| mul.name() == op::MULTIPLY && mul.parent_block() == op.parent_block();
            x.defining_op().filter(is_private).filter(|_| x.element().is_float() && x.uses().len() == 1)
        };
        let Some((side, mul)) = [1, 0].into_iter().find_map(|side| Some((side, product(op.operand(side))?))) else {
            continue;
        };
        let b = Builder::before(op);
        let signed = |x: Value, is_subtracted: bool| if sum == BinaryOp::Sub && is_subtracted { b.neg(x) } else { x };
        op.replace_with(&[b.fma(
            signed(mul.operand(0), side == 1),
            mul.operand(1),
            signed(op.operand(1 - side), side == 0),
        )]);
        mul.erase();
    }
    Ok(())
}
