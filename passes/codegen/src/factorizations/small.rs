//! Factorisations of tiny matrices as straight-line code, with every entry in a register.
//!
//! An entry may be a vector, whose lanes belong to different members of a batch.

use hloc_dialects::ir::Element;

use super::householder::Reflection;
use super::lu::pivot_divisor;
use crate::formulas::Complex;

/// Indexed by row, then column.
pub type Entries<'a> = Vec<Vec<Complex<'a>>>;

pub fn transposed<'a>(a: &Entries<'a>) -> Entries<'a> {
    (0..a[0].len()).map(|column| a.iter().map(|row| row[column]).collect()).collect()
}

/// By way of `L D L^H`, which keeps the square roots out of the chain from one column to the next.
pub fn cholesky(mut a: Entries) -> Entries {
    let n = a.len();
    for j in 0..n {
        let pivot = a[j][j].re;
        let pivot = pivot.gt(0.0).select(pivot, f64::NAN);
        let (root, column): (_, Vec<_>) = (pivot.sqrt(), a.iter().map(|row| row[j]).collect());
        for i in j + 1..n {
            let multiplier = column[i].map(|part| part / pivot);
            for k in j + 1..=i {
                a[i][k] = a[i][k].minus_product(multiplier, column[k].conjugate());
            }
            a[i][j] = column[i].scaled(root.reciprocal());
        }
        a[j][j] = root.into();
        a[j][j + 1..].fill(root.like(0.0).into());
    }
    a
}

/// Solves `a x = right`.
pub fn triangular_solve<'a>(a: &Entries<'a>, mut x: Entries<'a>, is_lower: bool, unit_diagonal: bool) -> Entries<'a> {
    let order: Vec<usize> = if is_lower { (0..a.len()).collect() } else { (0..a.len()).rev().collect() };
    for (done, &i) in order.iter().enumerate() {
        let reciprocal = (!unit_diagonal).then(|| a[i][i].reciprocal());
        let solve = |column: usize| {
            let rest = order[..done].iter().fold(x[i][column], |sum, &k| sum.minus_product(a[i][k], x[k][column]));
            reciprocal.map_or(rest, |reciprocal| rest * reciprocal)
        };
        x[i] = (0..x[i].len()).map(solve).collect();
    }
    x
}

pub fn lu(mut a: Entries) -> [Entries; 2] {
    let mut swaps = Vec::new();
    for j in 0..a.len().min(a[0].len()) {
        // Row numbers are floats, so that x86 selects by them without a branch.
        let (mut best, mut largest) = (a[j][j].re.like(j as f64), a[j][j].norm1());
        for (i, row) in a.iter().enumerate().skip(j + 1) {
            best = row[j].norm1().gt(largest).select(best.like(i as f64), best);
            largest = largest.at_least(row[j].norm1());
        }
        swaps.push(best.cast(Element::I32).into());
        let (done, below) = a.split_at_mut(j + 1);
        let (displaced, pivot_row) = (done[j].clone(), &mut done[j]);
        for (row, i) in below.iter_mut().zip(j + 1..) {
            for ((pivot, entry), &displaced) in pivot_row.iter_mut().zip(row).zip(&displaced) {
                let chosen = best.eq(i as f64);
                (*pivot, *entry) =
                    (Complex::select(chosen, *entry, *pivot), Complex::select(chosen, displaced, *entry));
            }
        }
        for row in below {
            row[j] = row[j] / pivot_divisor(pivot_row[j]);
            (j + 1..row.len()).for_each(|k| row[k] = row[k].minus_product(row[j], pivot_row[k]));
        }
    }
    [a, vec![swaps]]
}

/// Multiplies `x` by `I - tau v v^H`, where `v` is 1 followed by `tail`.
fn reflect<'a>(x: &mut [Complex<'a>], tail: &[Complex<'a>], tau: Complex<'a>) {
    let factor = tau * tail.iter().zip(&x[1..]).fold(x[0], |sum, (v, &x)| sum.plus_product(v.conjugate(), x));
    x[0] = x[0] - factor;
    x[1..].iter_mut().zip(tail).for_each(|(x, &v)| *x = x.minus_product(factor, v));
}

pub fn qr(a: Entries) -> [Entries; 2] {
    let (mut columns, mut taus) = (transposed(&a), Vec::new());
    for j in 0..a.len().min(a[0].len()) {
        let (done, later) = columns.split_at_mut(j + 1);
        let (head, tail) = done[j].split_at_mut(j + 1);
        let (reflection, direction) = Reflection::of_entries(head[j], tail);
        head[j] = reflection.beta.into();
        tail.copy_from_slice(&direction);
        later.iter_mut().for_each(|column| reflect(&mut column[j..], tail, reflection.tau.conjugate()));
        taus.push(reflection.tau);
    }
    [transposed(&columns), vec![taus]]
}

pub fn householder_product<'a>(packed: &Entries<'a>, taus: &[Complex<'a>]) -> Entries<'a> {
    let vectors = transposed(packed);
    let column = |j: usize| {
        let mut x: Vec<Complex> = (0..packed.len()).map(|i| packed[0][0].re.like(f64::from(i == j)).into()).collect();
        (0..taus.len().min(j + 1)).rev().for_each(|k| reflect(&mut x[k..], &vectors[k][k + 1..], taus[k]));
        x
    };
    transposed(&(0..vectors.len()).map(column).collect())
}
