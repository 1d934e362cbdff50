//! The LAPACK calls for general eigenproblems and the reductions before them, in their `_ffi` form.

use hloc_dialects::ir::{Attr, Element, Shape, Value};
use hloc_dialects::{Result, op};

use super::lapack::Call;
use super::matrix::{Matrices, adjoint, diagonal};

impl Call {
    fn setting(&self, name: &str) -> Result<i64> {
        let field = |config: &str| self.op.attr(config)?.get(name);
        let value = field("mhlo.backend_config").or(field("backend_config"));
        let number = value.and_then(|value| value.as_bool().map(i64::from).or(value.as_int()));
        self.require(number.is_some(), &format!("the option `{name}`"))?;
        Ok(number.unwrap_or_default())
    }

    fn general(&self, is_square: bool) -> Result<(Value, Matrices)> {
        self.require(!self.is_old(), "to be exported again, by a JAX of 2025 or later")?;
        let (a, shape) = if is_square { self.square(0)? } else { self.matrix(0)? };
        self.require(shape.element.complex().is_some(), "elements of 32 or 64 bits")?;
        Ok((a, shape))
    }

    /// LAPACK gives the eigenvalues of a real matrix as two arrays.
    fn eigenvalues(&self, values: Value, of: Value) -> Vec<Value> {
        if of.element().is_complex() { vec![values] } else { vec![self.b.real(values), self.b.imag(values)] }
    }
}

fn complex(shape: &Matrices, dims: &[i64]) -> Shape {
    shape.each(dims, shape.element.complex().unwrap_or(shape.element))
}

fn reduction_shapes(a: Value, shape: &Matrices) -> [Shape; 2] {
    [a.shape(), shape.each(&[(shape.rows - 1).max(0)], shape.element)]
}

pub fn geev(call: &Call) -> Result<Vec<Value>> {
    let (a, shape) = call.general(true)?;
    let vectors = complex(&shape, &[shape.rows; 2]);
    let shapes = [complex(&shape, &[shape.rows]), vectors.clone(), vectors, shape.each(&[], Element::I32)];
    let results = call.factorise(op::EIG, &[a], &shapes);
    Ok([call.eigenvalues(results[0], a), results[1..].to_vec()].concat())
}

pub fn gees(call: &Call) -> Result<Vec<Value>> {
    let (a, shape) = call.general(true)?;
    call.option("sort", 0, "N")?;
    let info = shape.each(&[], Element::I32);
    let results =
        call.factorise(op::SCHUR, &[a], &[a.shape(), a.shape(), complex(&shape, &[shape.rows]), info.clone()]);
    Ok([results[..2].to_vec(), call.eigenvalues(results[2], a), vec![call.b.full(&info, 0.0), results[3]]].concat())
}

pub fn gehrd(call: &Call) -> Result<Vec<Value>> {
    let (a, shape) = call.general(true)?;
    call.require(call.setting("low")? == 1 && call.setting("high")? == shape.rows, "to reduce the whole matrix")?;
    Ok(call.factorise(op::HESSENBERG, &[a], &reduction_shapes(a, &shape)))
}

/// Reducing the upper triangle is reducing the lower one with both axes reversed.
pub fn sytrd(call: &Call) -> Result<Vec<Value>> {
    let (b, (a, shape)) = (&call.b, call.general(true)?);
    let is_upper = call.option("uplo", 0, "UL")? == 'U';
    let oriented =
        |x: Value| if is_upper { b.reverse(x, &(shape.batch.len()..x.rank()).collect::<Vec<_>>()) } else { x };
    let results = call.factorise(op::TRIDIAGONALIZE, &[oriented(a)], &reduction_shapes(a, &shape));
    let under = b.slice_axis(results[0], shape.batch.len(), shape.rows.min(1), shape.rows);
    let [main, beside] = [results[0], under].map(|part| b.real(diagonal(b, part)));
    Ok([results[0], main, beside, results[1]].map(oriented).to_vec())
}

pub fn geqp3(call: &Call) -> Result<Vec<Value>> {
    let (b, (a, shape)) = (&call.b, call.general(false)?);
    let order = shape.each(&[shape.columns], Element::I32);
    let fixed = call.array(1, &order)?;
    call.require(order.count() == 0 || fixed.splat_int() == Some(0), "every column to be free to move")?;
    let shapes = [a.shape(), order, shape.each(&[shape.shorter_side()], shape.element)];
    let results = call.factorise(op::PIVOTED_QR, &[a], &shapes);
    let order = if shape.rows == 0 { b.iota(&shapes[1], shape.batch.len()) } else { results[1] };
    Ok(vec![results[0], b.add(order, b.like_int(order, 1)), results[2]])
}

/// `c q` is `(q^H c^H)^H`.
pub fn ormqr(call: &Call) -> Result<Vec<Value>> {
    let (b, (packed, shape), (c, c_shape)) = (&call.b, call.general(false)?, call.matrix(2)?);
    let (from_left, is_adjoint) = (call.setting("left")? != 0, call.setting("transpose")? != 0);
    let count = call.arrays[1].dims().pop().unwrap_or(0).min(shape.shorter_side());
    let taus = call.array(1, &shape.each(&[count], shape.element))?;
    let dims = if from_left { [shape.rows, c_shape.columns] } else { [c_shape.rows, shape.rows] };
    call.array(2, &shape.each(&dims, shape.element))?;
    if count == 0 {
        return Ok(vec![c]);
    }
    let oriented = |x: Value| if from_left { x } else { adjoint(b, x) };
    let (c, flag) = (oriented(c), [("adjoint", Attr::bool(is_adjoint == from_left))]);
    Ok(vec![oriented(b.op(op::APPLY_REFLECTORS, &[packed, taus, c], &[c.ty()], &flag, &[]).result(0))])
}
