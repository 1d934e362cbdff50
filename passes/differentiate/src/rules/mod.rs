//! Local rules for the ops that Enzyme does not see.
//!
//! A rule builds a *surrogate* for each result: a value whose derivative is the result's. Usually that is the tangent
//! formula, written with the operands in place of their tangents and all else frozen:
//!
//! ```text
//! y = sqrt(x)     becomes     y = attach(sqrt(x), x * (0.5 / freeze(y)))
//! ```
//!
//! Enzyme then gets the forward rule and its transpose from the one formula, and the result keeps every bit. The
//! markers last for one sweep, so an outer derivative sees how the coefficients depend on `x`.

mod bits;
mod eigenvectors;
mod elementwise;
mod factorizations;
pub mod indexing;
pub mod linear;
mod matrices;
mod reductions;
mod solves;
mod windows;

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::{Builder, Kind};
use hloc_dialects::{Error, Result, op, refuse};

use crate::activity::Activity;
use crate::build::Build;

/// One for each result; `None` where its derivative is zero or is not wanted.
type Surrogates = Vec<Option<Value>>;

/// An op whose rule is being applied.
struct Site<'a> {
    /// Builds behind the op.
    b: Builder,
    op: Op,
    activity: &'a Activity,
}

impl Site<'_> {
    /// An operand, as a coefficient.
    fn x(&self, index: usize) -> Value {
        self.b.freeze(self.op.operand(index))
    }

    /// A result, as a coefficient.
    fn y(&self, index: usize) -> Value {
        self.b.freeze(self.op.result(index))
    }

    /// An operand, standing for its tangent.
    fn dx(&self, index: usize) -> Option<Value> {
        Some(self.op.operand(index)).filter(|&operand| self.activity.has(operand))
    }

    fn wants(&self, result: usize) -> bool {
        self.activity.has(self.op.result(result))
    }

    /// The surrogate of an op that is linear in each of two operands.
    fn bilinear(&self, product: impl Fn(Value, Value) -> Value) -> Option<Value> {
        self.b.total([self.dx(0).map(|dx| product(dx, self.x(1))), self.dx(1).map(|dy| product(self.x(0), dy))])
    }
}

/// Gives an active op its surrogates, or refuses it.
pub fn apply(op: Op, activity: &Activity) -> Result<()> {
    if let Kind::Sort { axis, .. } = op.kind() {
        indexing::sort_by_gathering(op, axis, activity);
        return Ok(());
    }
    attach_surrogates(op, |b| surrogates(&Site { b: *b, op, activity }))
}

/// Points the users of `op` at its results with the derivatives of what `build` makes behind it.
pub fn attach_surrogates(op: Op, build: impl FnOnce(&Builder) -> Result<Surrogates>) -> Result<()> {
    let b = Builder::after(op);
    let uses: Vec<_> = op.results().into_iter().map(Value::uses).collect();
    for ((result, uses), surrogate) in
        op.results().into_iter().zip(uses).zip(build(&b)?.into_iter().chain(std::iter::repeat(None)))
    {
        if result.is_inexact() {
            let marked = b.attach(result, surrogate.unwrap_or_else(|| b.zeros(result)));
            uses.into_iter().for_each(|at| at.op.set_operand(at.index, marked));
        }
    }
    Ok(())
}

fn surrogates(site: &Site) -> Result<Surrogates> {
    let (b, op) = (&site.b, site.op);
    if let Some(surrogate) = elementwise::surrogate(site) {
        return Ok(vec![surrogate]);
    }
    let widened = |x: Value| b.cast(x, op.result(0).element());
    let one = match op.kind() {
        Kind::Dot(_) => site.bilinear(|x, y| b.recreate(op, &[widened(x), widened(y)], &op.result_types()).result(0)),
        Kind::Convolution(mut conv) => {
            let reversed = conv.dims.kernel_spatial.iter().zip(&conv.reversal).filter(|(_, reversed)| **reversed);
            let axes: Vec<usize> = reversed.map(|(&axis, _)| axis).collect();
            conv.reversal.fill(false);
            site.bilinear(|x, y| {
                b.convolution(widened(x), b.reverse(widened(y), &axes), *conv.clone(), op.result(0).element())
            })
        }
        Kind::Pad(padding) => indexing::pad(site, &padding),
        Kind::Gather(gather) => indexing::gather(site, gather),
        Kind::TopK { .. } => site.dx(0).map(|dx| indexing::take_along(b, dx, op.result(1), dx.rank() - 1)),
        Kind::Scatter(dims) => return Ok(indexing::scatter(site, &dims)),
        Kind::Reduce { axes } => return Ok(reductions::reduce(site, &axes)),
        Kind::ReduceWindow(window) => return Ok(windows::reduce_window(site, &window)),
        Kind::SelectAndScatter(_) => windows::select_and_scatter(site)?,
        Kind::Cholesky { lower } => factorizations::cholesky(site, lower),
        Kind::TriangularSolve(solve) => solves::triangular(site, solve),
        Kind::Other(op::TRIDIAGONAL_SOLVE) => solves::tridiagonal(site),
        Kind::Other(op::HOUSEHOLDER_PRODUCT) => factorizations::householder_product(site),
        Kind::Other(op::LU) => factorizations::lu(site),
        Kind::Other(op::APPLY_REFLECTORS) => factorizations::apply_reflectors(site),
        Kind::Other(op::QR | op::PIVOTED_QR) => return Ok(factorizations::qr(site)),
        Kind::Other(op::EIG) => return Ok(eigenvectors::eig(site)),
        Kind::Other(op::EIGH) => return Ok(factorizations::eigh(site)),
        Kind::Other(op::SVD) => return factorizations::svd(site),
        Kind::Barrier
        | Kind::CustomCall { target: "Sharding" }
        | Kind::Other("sdy.sharding_constraint" | "sdy.reshard") => {
            return Ok((0..op.operand_count()).map(|index| site.dx(index)).collect());
        }
        Kind::Other(_) if op.dialect() == "chlo" => return expansion(site),
        Kind::CustomCall { .. } if op.is_python_callback() => {
            refuse!(op, "this calls back into Python, which compiled code can neither do nor differentiate")
        }
        Kind::CustomCall { target } => {
            let error = Error::at(op.loc(), format!("the extern '{}' has no derivative", target.escape_debug()));
            return Err(error.note(
                "call it from a function with a gradient.vjp or gradient.jvp rule, or pass its operands through gradient.stop",
            ));
        }
        Kind::BitcastConvert => bits::bitcast(site)?,
        _ => refuse!(op, "{} has no derivative for {}", op.name(), op.operand(0).ty()),
    };
    Ok(vec![one])
}

/// A CHLO op with no rule of its own has the derivative of the StableHLO that it stands for.
fn expansion(site: &Site) -> Result<Surrogates> {
    let (b, op) = (&site.b, site.op);
    if matches!(op.name(), op::POLYGAMMA | op::ZETA) {
        refuse!(op, "{} has no derivative by its first operand", op.name());
    }
    let copy = b.recreate(op, &op.operands(), &op.result_types());
    let holder = b.create(&Kind::Barrier, &copy.results(), &op.result_types(), &[]);
    hloc_expand::chlo::expand(copy)?;
    let expanded = holder.operands();
    holder.erase();
    Ok(expanded.into_iter().enumerate().map(|(index, value)| site.wants(index).then_some(value)).collect())
}
