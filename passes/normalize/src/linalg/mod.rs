//! Linear algebra and Fourier transforms, from the frontends' spellings to the ops that kernels implement.
//!
//! The factorisations that StableHLO lacks are ops of the `hloc` dialect. They are batched over leading axes,
//! real or complex, and follow LAPACK's conventions. With `k = min(m, n)`:
//!
//! | op | operands | results |
//! | --- | --- | --- |
//! | `hloc.lu` | `a[m,n]` | `lu[m,n]`, `pivots[k]`: row swaps counted from 0 |
//! | `hloc.qr` | `a[m,n]` | `packed[m,n]`, `taus[k]` |
//! | `hloc.householder_product` | `packed[m,n]`, `taus[k]` | `q[m,n]` |
//! | `hloc.eigh` | `a[n,n]`, lower triangle | `vectors[n,n]`, `values[n]` ascending |
//! | `hloc.svd` | `a[m,n]` | `s[k]` descending, `u[m,k or m]`, `vt[k or n,n]` |
//! | `hloc.tridiagonal_solve` | `dl[n]`, `d[n]`, `du[n]`, `b[n,r]` | `x[n,r]` |
//! | `hloc.hessenberg`, `hloc.tridiagonalize` | `a[n,n]` | `packed[n,n]`, `taus[n-1]` |
//! | `hloc.pivoted_qr` | `a[m,n]` | `packed[m,n]`, `order[n]` counted from 0, `taus[k]` |
//! | `hloc.apply_reflectors` | `packed[m,n]`, `taus[k]`, `c[m,r]` | `q c`, or `q^H c` with `adjoint` |
//! | `hloc.schur` | `a[n,n]` | `t[n,n]`, `z[n,n]`, complex `values[n]`, `info` |
//! | `hloc.eig` | `a[n,n]` | complex `values[n]`, `left[n,n]` and `right[n,n]`, `info` |
//!
//! Where LAPACK would report a failure, the eigenvalues, the singular values or the solution are NaN.

mod expand;
mod fourier;
mod lapack;
mod lapack_general;
mod matrix;
mod portable;

pub use expand::EXPAND;
pub use lapack::{NAME, call_names, implements_call};
pub use portable::{GENERAL, PORTABLE, TRIANGULAR};

/// On `stablehlo.cholesky`: a failure leaves the columns before it intact, as `potrf` does, instead of all NaN.
const KEEP_LEADING: &str = "hloc.keep_leading";
