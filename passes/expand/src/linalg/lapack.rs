//! `name-linalg`: turns the custom calls that frontends write for linear algebra into ops.
//!
//! ```mlir
//! %lu, %pivots, %info = stablehlo.custom_call @lapack_dgetrf_ffi(%a)
//! // becomes
//! %lu, %swaps = "hloc.lu"(%a)
//! %pivots = stablehlo.add %swaps, %one
//! %info = ... the first zero on the diagonal of %lu
//! ```
//!
//! `info` is computed from the factors, so it costs nothing when unused and needs no derivative.
//! The names without `_ffi`, which JAX wrote until 2024, pass options and sizes as leading scalar operands,
//! and return work arrays last.

use hloc_dialects::ir::{Attr, Element, Op, Shape, Type, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Direction, Kind, TransposeA, TriangularSolve};
use hloc_dialects::pass::Pass;
use hloc_dialects::{Result, keys, op, refuse};

use super::lapack_general as general;
use super::matrix::{Matrices, adjoint, diagonal, first_set};

pub const NAME: Pass =
    Pass { name: "name-linalg", summary: "Turn LAPACK and XLA linear-algebra custom calls into ops", run };

/// Gives the call's results, except work arrays.
type Rewrite = fn(&Call) -> Result<Vec<Value>>;

fn lapack_routine(target: &str) -> Option<&str> {
    let typed = target.strip_prefix("lapack_").or(target.strip_prefix("blas_"))?;
    let routine = typed.strip_prefix(['s', 'd', 'c', 'z'])?;
    Some(routine.strip_suffix("_ffi").unwrap_or(routine))
}

const ROUTINES: &[(&str, Rewrite)] = &[
    ("potrf", potrf),
    ("trsm", trsm),
    ("getrf", getrf),
    ("geqrf", geqrf),
    ("orgqr", orgqr),
    ("ungqr", orgqr),
    ("syevd", syevd),
    ("heevd", syevd),
    ("gesdd", gesdd),
    ("gesvd", gesdd),
    ("gtsv", gtsv),
    ("geev", general::geev),
    ("gees", general::gees),
    ("gehrd", general::gehrd),
    ("sytrd", general::sytrd),
    ("hetrd", general::sytrd),
    ("geqp3", general::geqp3),
    ("ormqr", general::ormqr),
    ("unmqr", general::ormqr),
];

const XLA_CALLS: &[(&str, Rewrite)] = &[
    ("Qr", geqrf),
    ("ProductOfElementaryHouseholderReflectors", orgqr),
    ("Eigh", syevd),
    ("LuDecomposition", lu_decomposition),
    ("tridiagonal_solve_perturbed_ffi", perturbed_tridiagonal_solve),
    ("cu_lu_pivots_to_permutation", pivots_to_permutation),
    ("hip_lu_pivots_to_permutation", pivots_to_permutation),
];

fn rewrite_of(target: &str) -> Option<Rewrite> {
    let (known, wanted) = lapack_routine(target).map_or((XLA_CALLS, target), |routine| (ROUTINES, routine));
    known.iter().find(|(name, _)| *name == wanted).map(|&(_, rewrite)| rewrite)
}

/// The calls that this pass replaces, with `?` for LAPACK's type letter.
pub fn call_names() -> impl Iterator<Item = String> {
    let routines = ROUTINES.iter().map(|(routine, _)| format!("lapack_?{routine}"));
    routines.chain(["blas_?trsm".to_owned()]).chain(XLA_CALLS.iter().map(|(name, _)| (*name).to_owned()))
}

/// Whether this pass replaces custom calls to `target`.
pub fn implements_call(target: &str) -> bool {
    rewrite_of(target).is_some()
}

fn run(module: Op) -> Result<()> {
    for op in module.walk().into_iter().filter(|op| op.name() == op::CUSTOM_CALL) {
        let Kind::CustomCall { target } = op.kind() else { continue };
        if let Some(rewrite) = rewrite_of(target) {
            let call = Call::new(op, target)?;
            call.replace_with(rewrite(&call)?)?;
        } else if lapack_routine(target).is_some() && target.ends_with("_ffi") {
            refuse!(op, "the LAPACK routine `{target}` is not supported");
        }
    }
    Ok(())
}

pub(super) struct Call {
    pub op: Op,
    pub b: Builder,
    target: &'static str,
    /// The operands, without the old form's leading integers.
    pub arrays: Vec<Value>,
    results: Vec<Shape>,
}

impl Call {
    fn new(op: Op, target: &'static str) -> Result<Self> {
        let static_shape = |ty: Type| ty.shape().filter(Shape::is_static);
        let results = op.result_types().into_iter().map(static_shape);
        let operands_are_static = op.operands().iter().all(|operand| static_shape(operand.ty()).is_some());
        let Some(results) = results.collect::<Option<Vec<_>>>().filter(|_| operands_are_static) else {
            refuse!(op, "`{target}` takes and returns tensors of static shape");
        };
        let is_option = |operand: &Value| operand.rank() == 0 && operand.element().is_integer();
        let arrays = op.operands().into_iter().skip_while(is_option).collect();
        let call = Self { op, b: Builder::before(op), target, arrays, results };
        call.check_layouts()?;
        Ok(call)
    }

    /// LAPACK reads memory by columns, so under any other layout it would see a different matrix.
    fn check_layouts(&self) -> Result<()> {
        let layouts = self.op.attr("operand_layouts").and_then(Attr::as_array).unwrap_or_default();
        let rank = self.arrays.iter().map(|array| array.rank() as i64).max().unwrap_or(0);
        let mut of_matrices =
            layouts.into_iter().filter_map(Attr::as_ints).filter(|layout| layout.len() as i64 == rank);
        if rank >= 2 && self.is_lapack() && of_matrices.any(|layout| layout[..2] != [rank - 2, rank - 1]) {
            refuse!(self.op, "`{}` needs its matrices in column-major layout", self.target);
        }
        Ok(())
    }

    fn is_lapack(&self) -> bool {
        lapack_routine(self.target).is_some()
    }

    pub fn is_old(&self) -> bool {
        self.is_lapack() && !self.target.ends_with("_ffi")
    }

    pub fn require(&self, holds: bool, what: &str) -> Result<()> {
        if !holds {
            refuse!(self.op, "`{}` needs {what}", self.target);
        }
        Ok(())
    }

    pub fn matrix(&self, index: usize) -> Result<(Value, Matrices)> {
        let is_matrix = |a: &Value| a.rank() >= 2 && a.element().real().is_float();
        self.require(self.arrays.get(index).is_some_and(is_matrix), "a matrix of floating-point or complex numbers")?;
        Ok((self.arrays[index], Matrices::of(self.arrays[index])))
    }

    pub fn square(&self, index: usize) -> Result<(Value, Matrices)> {
        let (a, shape) = self.matrix(index)?;
        self.require(shape.rows == shape.columns, "a square matrix")?;
        Ok((a, shape))
    }

    pub fn array(&self, index: usize, shape: &Shape) -> Result<Value> {
        let fits = self.arrays.get(index).is_some_and(|array| array.shape() == *shape);
        self.require(fits, &format!("an operand of type {}", shape.ty()))?;
        Ok(self.arrays[index])
    }

    /// One of LAPACK's option letters. The old form passes its position in `letters`, as operand `position`.
    pub fn option(&self, name: &str, position: usize, letters: &str) -> Result<char> {
        let letter = if self.is_old() {
            let code = self.op.operands().get(position).and_then(|&operand| integer_constant(operand));
            code.and_then(|code| letters.chars().nth(usize::try_from(code).ok()?))
        } else {
            let field = |config: &str| self.op.attr(config)?.get(name)?.as_int();
            let code = field("mhlo.backend_config").or(field("backend_config"));
            letters.chars().find(|&letter| code == Some(letter as i64))
        };
        self.require(letter.is_some(), &format!("a constant option `{name}`, one of the letters {letters}"))?;
        Ok(letter.unwrap_or_default())
    }

    pub fn factorise(&self, name: &str, operands: &[Value], results: &[Shape]) -> Vec<Value> {
        self.b.op(name, operands, &results.iter().map(Shape::ty).collect::<Vec<_>>(), &[], &[]).results()
    }

    /// The position, from 1, of the first failure along the last axis; 0 if there is none.
    fn info(&self, failures: Value) -> Value {
        let (b, first) = (&self.b, first_set(&self.b, failures));
        let none = b.eq(first, b.like_int(first, failures.dims()[failures.rank() - 1]));
        let zero = b.like_int(first, 0);
        // The maximum shows that it is never negative, which JAX tests before it lets the whole result through.
        b.max(b.select(none, zero, b.add(first, b.like_int(first, 1))), zero)
    }

    fn replace_with(&self, values: Vec<Value>) -> Result<()> {
        let mut results = Vec::new();
        for (index, shape) in self.results.iter().enumerate() {
            let value = values.get(index).copied().unwrap_or_else(|| self.b.full(shape, 0.0));
            let is_count = value.element().is_integer() && shape.element.is_integer();
            let value = if is_count { self.b.convert(value, shape.element) } else { value };
            self.require(value.shape() == *shape, &format!("result {index} to have type {}", value.ty()))?;
            results.push(value);
        }
        self.op.replace_with(&results);
        Ok(())
    }
}

fn integer_constant(value: Value) -> Option<i64> {
    match value.defining_op()?.kind() {
        Kind::Constant(literal) if literal.count() == 1 && literal.element().is_integer() => Some(literal.int(0)),
        Kind::Convert | Kind::Reshape => integer_constant(value.defining_op()?.operand(0)),
        _ => None,
    }
}

fn potrf(call: &Call) -> Result<Vec<Value>> {
    let (b, (a, _)) = (&call.b, call.square(0)?);
    let lower = call.option("uplo", 0, "UL")? == 'L';
    let cholesky = b.create(&Kind::Cholesky { lower }, &[a], &[a.ty()], &[]);
    cholesky.set(keys::KEEP_LEADING, ());
    let factor = cholesky.result(0);
    let written = b.triangle(&a.dims(), if lower { Direction::Ge } else { Direction::Le });
    Ok(vec![b.select(written, factor, a), call.info(b.is_nan(diagonal(b, factor)))])
}

fn trsm(call: &Call) -> Result<Vec<Value>> {
    let b = &call.b;
    let first = usize::from(call.is_old());
    let ((a, shape), (mut right, right_shape)) = (call.square(first)?, call.matrix(first + 1)?);
    let solve = TriangularSolve {
        left_side: call.option("side", 0, "RL")? == 'L',
        lower: call.option("uplo", 1, "UL")? == 'L',
        transpose_a: match call.option("trans_x", 2, "NTC")? {
            'N' => TransposeA::No,
            'T' => TransposeA::Transpose,
            _ => TransposeA::Adjoint,
        },
        unit_diagonal: call.option("diag", 3, "NU")? == 'U',
    };
    let dims = if solve.left_side { [shape.rows, right_shape.columns] } else { [right_shape.rows, shape.rows] };
    call.array(first + 1, &shape.each(&dims, shape.element))?;
    if call.arrays.len() > 2 {
        let alpha = call.array(if call.is_old() { 0 } else { 2 }, &Shape::scalar(shape.element))?;
        right = b.mul(b.spread(alpha, &right.dims()), right);
    }
    Ok(vec![b.value(&Kind::TriangularSolve(solve), &[a, right], &right.shape())])
}

fn lu(call: &Call) -> Result<(Value, Value)> {
    let (a, shape) = call.matrix(0)?;
    let results = call.factorise(op::LU, &[a], &[a.shape(), shape.each(&[shape.shorter_side()], Element::I32)]);
    Ok((results[0], results[1]))
}

fn getrf(call: &Call) -> Result<Vec<Value>> {
    let (b, (factors, swaps)) = (&call.b, lu(call)?);
    let pivots = diagonal(b, factors);
    Ok(vec![factors, b.add(swaps, b.like_int(swaps, 1)), call.info(b.eq(pivots, b.like(pivots, 0.0)))])
}

fn lu_decomposition(call: &Call) -> Result<Vec<Value>> {
    let (factors, swaps) = lu(call)?;
    Ok(vec![factors, swaps, permutation(&call.b, swaps, Matrices::of(factors).rows)])
}

fn pivots_to_permutation(call: &Call) -> Result<Vec<Value>> {
    let swaps = call.arrays.first().filter(|swaps| swaps.rank() > 0 && swaps.element() == Element::I32);
    let size = call.results.first().and_then(|shape| shape.dims.last());
    call.require(swaps.is_some() && size.is_some(), "a vector of i32 pivots and a vector result")?;
    Ok(swaps.zip(size).map(|(&swaps, &size)| permutation(&call.b, swaps, size)).into_iter().collect())
}

/// The order in which `swaps` leave the rows.
fn permutation(b: &Builder, swaps: Value, size: i64) -> Value {
    let (mut dims, axis) = (swaps.dims(), swaps.rank() - 1);
    let count = std::mem::replace(&mut dims[axis], size);
    let positions = b.iota(&Shape::new(&dims, Element::I32), axis);
    if count == 0 {
        return positions;
    }
    b.for_loop(b.index(count), &[positions], |b, step, order| {
        let starts = [vec![b.index(0); axis], vec![step]].concat();
        let other = b.dynamic_slice(swaps, &starts, &[&dims[..axis], &[1]].concat());
        let [here, there] = [b.convert(step, Element::I32), other].map(|row| b.eq(positions, b.spread(row, &dims)));
        let entry = |at| b.spread(b.sum(b.select(at, order[0], b.like_int(positions, 0)), &[axis]), &dims);
        vec![b.select(here, entry(there), b.select(there, entry(here), order[0]))]
    })[0]
}

fn geqrf(call: &Call) -> Result<Vec<Value>> {
    let (a, shape) = call.matrix(0)?;
    Ok(call.factorise(op::QR, &[a], &[a.shape(), shape.each(&[shape.shorter_side()], shape.element)]))
}

fn orgqr(call: &Call) -> Result<Vec<Value>> {
    let (packed, shape) = call.matrix(0)?;
    let count = call.arrays.get(1).and_then(|taus| taus.dims().pop()).unwrap_or(0);
    let taus = call.array(1, &shape.each(&[count], shape.element))?;
    call.require(count <= shape.columns && shape.columns <= shape.rows, "rows >= columns >= reflectors")?;
    Ok(call.factorise(op::HOUSEHOLDER_PRODUCT, &[packed, taus], &[packed.shape()]))
}

fn syevd(call: &Call) -> Result<Vec<Value>> {
    let (b, (a, shape)) = (&call.b, call.square(0)?);
    let lower = if call.is_lapack() {
        call.option("uplo", 0, "UL")? == 'L'
    } else {
        !call.op.str_attr("backend_config").is_some_and(|config| config.starts_with('0'))
    };
    let a = if lower { a } else { adjoint(b, a) };
    let results = call.factorise(op::EIGH, &[a], &[a.shape(), shape.each(&[shape.rows], shape.element.real())]);
    Ok(vec![results[0], results[1], call.info(b.is_nan(results[1]))])
}

fn gesdd(call: &Call) -> Result<Vec<Value>> {
    let (b, (a, shape)) = (&call.b, call.matrix(0)?);
    let has_vectors = !call.is_old() || call.option("compute_uv", 1, "NV")? == 'V';
    let mode = if has_vectors { call.option("mode", 0, "SAN")? } else { 'N' };
    let k = shape.shorter_side();
    let (left, right) = if mode == 'A' { (shape.rows, shape.columns) } else { (k, k) };
    let shapes = [
        shape.each(&[k], shape.element.real()),
        shape.each(&[shape.rows, left], shape.element),
        shape.each(&[right, shape.columns], shape.element),
    ];
    let mut results = call.factorise(op::SVD, &[a], &shapes);
    if mode == 'N' {
        for (unwritten, shape) in results[1..].iter_mut().zip(call.results.iter().skip(2)) {
            *unwritten = b.full(shape, 0.0);
        }
    }
    Ok(vec![a, results[0], results[1], results[2], call.info(b.is_nan(results[0]))])
}

fn bands(call: &Call) -> Result<[Value; 3]> {
    let shape = call.matrix(3)?.1;
    let band = shape.each(&[shape.rows], shape.element);
    Ok([call.array(0, &band)?, call.array(1, &band)?, call.array(2, &band)?])
}

fn perturbed_tridiagonal_solve(call: &Call) -> Result<Vec<Value>> {
    Ok(vec![super::portable::perturbed_tridiagonal_solve(&call.b, bands(call)?, call.matrix(3)?.0)])
}

fn gtsv(call: &Call) -> Result<Vec<Value>> {
    let (b, (right, shape), bands) = (&call.b, call.matrix(3)?, bands(call)?);
    let x = call.factorise(op::TRIDIAGONAL_SOLVE, &[&bands[..], &[right]].concat(), &[right.shape()])[0];
    let has_entries = b.scalar(Element::I1, f64::from(shape.rows * shape.columns > 0));
    let singular = b.reduce_with(BinaryOp::And, b.is_nan(x), has_entries, &[x.rank() - 2, x.rank() - 1]);
    Ok([&bands[..], &[x, b.convert(singular, Element::I32)]].concat())
}
