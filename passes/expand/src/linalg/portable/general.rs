//! `expand-general-linalg`: general eigenproblems and their kin become loops of StableHLO, around kernels for their
//! costly steps on a CPU.
//!
//! They stay single ops until after differentiation, which must not see the steps of an iteration.

use hloc_common::rewrite::{Replacement, replace_ops};
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::ops::Builder;
use hloc_dialects::pass::{Pass, pass};
use hloc_dialects::{Result, op};

use super::eigenvectors::eig;
use super::reductions::{apply_reflectors, hessenberg, pivoted_qr, tridiagonalize};
use super::schur::{scale_of, schur};
use super::tensor::Tensor;

pub const GENERAL: Pass =
    pass("expand-general-linalg", "Write eig, Schur and their kin as loops and kernels", |module| {
        replace_ops(module, |b, op| expand(b, op, Steps::Kernels))
    });

/// How the Hessenberg form, the QR iteration and the back substitution are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Steps {
    Kernels,
    Loops,
}

const OPS: &[&str] = &[op::APPLY_REFLECTORS, op::EIG, op::HESSENBERG, op::PIVOTED_QR, op::SCHUR, op::TRIDIAGONALIZE];

pub(super) fn run(module: Op) -> Result<()> {
    replace_ops(module, |b, op| expand(b, op, Steps::Loops))
}

/// Matrices take different paths, so a loop goes through the batch.
fn expand(b: &Builder, op: Op, steps: Steps) -> Replacement {
    if !OPS.contains(&op.name()) {
        return Ok(None);
    }
    let batch_rank = op.operand(0).rank() - 2;
    let count: i64 = op.operand(0).dims()[..batch_rank].iter().product();
    let merged = |x: Value| [&[count], &x.dims()[batch_rank..]].concat();
    let mut results: Vec<Value> =
        op.results().into_iter().map(|x| b.full(&x.shape().with_dims(&merged(x)), 0.0)).collect();
    if op.operand(0).shape().count() > 0 && op.result(0).shape().count() > 0 {
        let operands: Vec<Value> = op.operands().into_iter().map(|x| b.reshape(x, &merged(x))).collect();
        results = b.for_loop(b.index(count), &results, |b, member, results| {
            let own: Vec<Value> = operands.iter().map(|&x| b.read_at(x, 0, member)).collect();
            let store = |(&all, one): (&Value, Value)| b.write_at(all, 0, member, b.reshape(one, &all.dims()[1..]));
            results.iter().zip(factorise(b, op, &own, steps)).map(store).collect()
        });
    }
    Ok(Some(results.into_iter().zip(op.results()).map(|(new, old)| b.reshape(new, &old.dims())).collect()))
}

fn factorise(b: &Builder, op: Op, operands: &[Value], steps: Steps) -> Vec<Value> {
    let a = Tensor::new(b, operands[0]);
    let values = |tensors: &[Tensor]| tensors.iter().map(|tensor| tensor.value).collect::<Vec<_>>();
    let with_info =
        |tensors: &[Tensor], converged| [values(tensors), vec![b.convert(b.not(converged), Element::I32)]].concat();
    match op.name() {
        op::HESSENBERG => values(&hessenberg(a, steps)),
        op::TRIDIAGONALIZE => values(&tridiagonalize(a, steps)),
        op::PIVOTED_QR => values(&pivoted_qr(a)),
        op::APPLY_REFLECTORS => {
            vec![apply_reflectors(a, Tensor::column(b, operands[1]), a.with(operands[2]), op.flag("adjoint")).value]
        }
        op::SCHUR => {
            let scale = scale_of(a);
            let ([t, z, values], converged) = schur(a / scale, steps);
            with_info(&[t * scale, z, values * scale], converged)
        }
        _ => {
            let (results, converged) = eig(a, steps);
            with_info(&results, converged)
        }
    }
}
