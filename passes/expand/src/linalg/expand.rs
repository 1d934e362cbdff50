//! `expand-linalg`: leaves only the forms of linear algebra and FFT that kernels implement, on `f32` and `f64`.
//!
//! ```mlir
//! %l = stablehlo.cholesky %a : tensor<4x4xcomplex<f32>>
//! // becomes
//! %re, %im = "hloc.cholesky"(%a_re, %a_im) {split}
//! ```
//!
//! With `split`, each complex operand and result is two consecutive real ones. Narrow floats are computed in `f32`.

use hloc_dialects::ir::{Attr, Element, Op, Shape, Type, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Direction, Kind, TransposeA};
use hloc_dialects::pass::Pass;
use hloc_dialects::{Result, keys, op};

use super::fourier;
use super::matrix::{Matrices, conjugate, diagonal};

pub const EXPAND: Pass =
    Pass { name: "expand-linalg", summary: "Reduce linear algebra and FFTs to real ops that have kernels", run };

pub(super) const FACTORISATIONS: [&str; 6] =
    [op::LU, op::QR, op::HOUSEHOLDER_PRODUCT, op::EIGH, op::SVD, op::TRIDIAGONAL_SOLVE];
const GENERAL_STEPS: [&str; 3] = [op::HESSENBERG, op::SCHUR_FORM, op::TRIANGULAR_VECTORS];

fn run(module: Op) -> Result<()> {
    for op in module.walk() {
        let b = &Builder::before(op);
        let results = match op.name() {
            op::FFT | op::CHOLESKY | op::TRIANGULAR_SOLVE => expand_stablehlo(b, op)?,
            name if FACTORISATIONS.contains(&name) || GENERAL_STEPS.contains(&name) => {
                let shapes: Vec<Shape> = op.results().iter().map(|result| result.shape()).collect();
                if op.operand(0).shape().count() == 0 {
                    of_nothing(b, op)
                } else if op.attr("split").is_none() {
                    on_real_parts(b, name, &op.operands(), &shapes, &[])
                } else {
                    continue;
                }
            }
            _ => continue,
        };
        op.replace_with(&results);
    }
    Ok(())
}

/// The factors of an empty matrix. Only a full set of singular vectors has any entry.
pub(super) fn of_nothing(b: &Builder, op: Op) -> Vec<Value> {
    let factor = |shape: Shape| if shape.count() == 0 { b.full(&shape, 0.0) } else { b.identity(&shape) };
    op.results().into_iter().map(|result| factor(result.shape())).collect()
}

fn expand_stablehlo(b: &Builder, op: Op) -> Result<Vec<Value>> {
    let (a, shape) = (op.operand(0), op.result(0).shape());
    if a.shape().count() == 0 || shape.count() == 0 {
        return Ok(vec![b.full(&shape, 0.0)]);
    }
    Ok(match op.kind() {
        Kind::Fft { kind, lengths } => vec![fourier::expand(b, a, kind, &lengths)],
        Kind::Cholesky { lower } => {
            let oriented = |a| if lower { a } else { b.transposed(a) };
            let factor = on_real_parts(b, op::REAL_CHOLESKY, &[oriented(a)], &[shape], &[])[0];
            vec![oriented(if op.has(keys::KEEP_LEADING) { factor } else { all_nan_on_failure(b, factor) })]
        }
        Kind::TriangularSolve(solve) => {
            let a = if solve.transpose_a == TransposeA::Adjoint { conjugate(b, a) } else { a };
            let flags = [
                ("left_side", solve.left_side),
                ("lower", solve.lower),
                ("transpose_a", solve.transpose_a != TransposeA::No),
                ("unit_diagonal", solve.unit_diagonal),
            ];
            let attrs = flags.map(|(name, flag)| (name, Attr::bool(flag)));
            on_real_parts(b, op::REAL_TRIANGULAR_SOLVE, &[a, op.operand(1)], &[shape], &attrs)
        }
        _ => hloc_dialects::refuse!(op, "`{}` lacks an attribute", op.name()),
    })
}

/// XLA's answer for a matrix that is not positive definite.
fn all_nan_on_failure(b: &Builder, factor: Value) -> Value {
    let (dims, axis) = (factor.dims(), Matrices::of(factor).batch.len());
    let failed = b.reduce_with(BinaryOp::Or, b.is_nan(diagonal(b, factor)), b.scalar(Element::I1, 0.0), &[axis]);
    b.select(b.and(b.spread(failed, &dims), b.triangle(&dims, Direction::Ge)), b.like(factor, f64::NAN), factor)
}

pub(super) fn working_element(element: Element) -> Element {
    if element.is_float() && element.bits() < 32 { Element::F32 } else { element }
}

fn on_real_parts(b: &Builder, name: &str, operands: &[Value], results: &[Shape], attrs: &[(&str, Attr)]) -> Vec<Value> {
    if results.iter().all(|shape| shape.count() == 0) {
        return results.iter().map(|shape| b.full(shape, 0.0)).collect();
    }
    let parts = |&x: &Value| match x.element() {
        element if element.is_complex() => vec![b.real(x), b.imag(x)],
        element => vec![b.convert(x, working_element(element))],
    };
    let part_types = |shape: &Shape| {
        vec![
            shape.with_element(working_element(shape.element.real())).ty();
            1 + usize::from(shape.element.is_complex())
        ]
    };
    let types: Vec<Type> = results.iter().flat_map(part_types).collect();
    let op = b.op(name, &operands.iter().flat_map(parts).collect::<Vec<_>>(), &types, attrs, &[]);
    if operands[0].element().is_complex() {
        op.set_attr("split", Attr::unit());
    }
    let mut values = op.results().into_iter();
    let mut next = || values.next().expect("a result for each part");
    let join = |shape: &Shape| {
        if shape.element.is_complex() { b.complex(next(), next()) } else { b.convert(next(), shape.element) }
    };
    results.iter().map(join).collect()
}
