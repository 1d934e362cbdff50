"""LAPACK's custom calls: factors by reconstruction, conventions against NumPy, and failure signalling."""

import itertools

import numpy as np
import pytest
from calls import Program

PREFIX = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}
RANDOM = np.random.default_rng(0)


def random(shape, dtype):
    x = RANDOM.normal(size=shape)
    return (x + 1j * RANDOM.normal(size=shape) if np.dtype(dtype).kind == "c" else x).astype(dtype)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def close(got, want, scale=None):
    scale = np.abs(want).max(initial=0) if scale is None else scale
    np.testing.assert_allclose(got, want, rtol=0, atol=(20 + 2 * max(got.shape)) * np.finfo(got.dtype).eps * scale)


def orthonormal(q):
    close(adjoint(q) @ q, np.broadcast_to(np.eye(q.shape[-1]), (*q.shape[:-2], q.shape[-1], q.shape[-1])))


def per_matrix(a, *dims, dtype=None):
    return np.zeros((*a.shape[:-2], *dims), dtype or a.dtype)


def info(a):
    return per_matrix(a, dtype=np.int32)


def lapack(program, routine, operands, results, **options):
    config = ", ".join(f"{name} = {ord(letter)} : ui8" for name, letter in options.items())
    target = f"lapack_{PREFIX[operands[0].dtype.name]}{routine}_ffi"
    program.call(
        "stablehlo.custom_call", operands, results, f'call_target_name = "{target}", mhlo.backend_config = {{{config}}}'
    )


# Each of these adds a call to the program, and then checks the results that it is sent.


def cholesky(program, a, uplo="L"):
    a = a @ adjoint(a) + np.eye(a.shape[-2], dtype=a.dtype)
    used, unused = (
        (np.tril, np.triu(np.full_like(a, 7), 1)) if uplo == "L" else (np.triu, np.tril(np.full_like(a, 7), -1))
    )
    factor, status = yield lapack(program, "potrf", [used(a) + unused], [a, info(a)], uplo=uplo)
    np.testing.assert_array_equal(factor - used(factor), unused)
    lower = used(factor) if uplo == "L" else adjoint(used(factor))
    close(lower @ adjoint(lower), a)
    assert not status.any()


def triangular_solve(program, b, side="L", uplo="L", trans_x="N", diag="N"):
    n = b.shape[-2 if side == "L" else -1]
    a = random((*b.shape[:-2], n, n), b.dtype) / n + 2 * np.eye(n, dtype=b.dtype)
    [x] = yield lapack(program, "trsm", [a, b], [b], side=side, uplo=uplo, trans_x=trans_x, diag=diag)
    a = np.where(np.eye(n, dtype=bool) & (diag == "U"), 1, np.tril(a) if uplo == "L" else np.triu(a))
    a = {"N": a, "T": adjoint(a).conj(), "C": adjoint(a)}[trans_x]
    close(a @ x if side == "L" else x @ a, b)


def lu(program, a):
    m, n = a.shape[-2:]
    k = min(m, n)
    factors, pivots, status = yield lapack(program, "getrf", [a], [a, per_matrix(a, k, dtype=np.int32), info(a)])
    permuted = a.copy()
    for index in np.ndindex(a.shape[:-2]):
        for row, other in enumerate(pivots[index] - 1):
            permuted[index][[row, other]] = permuted[index][[other, row]]
        zeros = np.flatnonzero(np.diagonal(factors[index]) == 0)
        assert status[index] == (zeros[0] + 1 if len(zeros) else 0)
    lower = np.tril(factors[..., :k], -1) + np.eye(m, k, dtype=a.dtype)
    close(lower @ np.triu(factors[..., :k, :]), permuted)
    assert np.abs(lower).max(initial=0) <= (2**0.5 if a.dtype.kind == "c" else 1)


def qr(program, a):
    packed, taus = yield lapack(program, "geqrf", [a], [a, per_matrix(a, min(a.shape[-2:]))])
    want, want_taus = np.linalg.qr(a, mode="raw")
    close(packed, want.swapaxes(-1, -2), 10 * np.abs(want).max())
    close(taus, want_taus, 10)


def householder_product(program, a, columns=None):
    packed, taus = np.linalg.qr(a, mode="raw")
    packed = packed.swapaxes(-1, -2)
    packed = np.concatenate([packed, per_matrix(a, a.shape[-2], a.shape[-2]) + 7], -1)[..., : columns or taus.shape[-1]]
    [q] = yield lapack(program, "ungqr" if a.dtype.kind == "c" else "orgqr", [packed, taus], [packed])
    close(q, np.linalg.qr(a, mode="complete")[0][..., : q.shape[-1]])


def eigh(program, a, uplo="L"):
    a = a[..., : min(a.shape[-2:]), : min(a.shape[-2:])]
    results = [a, per_matrix(a, a.shape[-1]).real, info(a)]
    vectors, values, status = yield lapack(
        program, "heevd" if a.dtype.kind == "c" else "syevd", [a], results, mode="V", uplo=uplo
    )
    close(values, np.linalg.eigvalsh(a, uplo))
    used = np.tril if uplo == "L" else np.triu
    real_diagonal = np.where(np.eye(a.shape[-1], dtype=bool), a.real, a)
    close(used(vectors * values[..., None, :] @ adjoint(vectors)), used(real_diagonal), np.abs(values).max(initial=0))
    orthonormal(vectors)
    assert not status.any()


def svd(program, a, mode="S"):
    m, n = a.shape[-2:]
    k = min(m, n)
    left, right = (m, n) if mode == "A" else (k, k)
    results = [a, per_matrix(a, k).real, per_matrix(a, m, left), per_matrix(a, right, n), info(a)]
    _, values, u, vt, status = yield lapack(program, "gesdd", [a], results, mode=mode)
    close(values, np.linalg.svd(a, compute_uv=False))
    assert not status.any()
    if mode != "N":
        close(u[..., :k] * values[..., None, :] @ vt[..., :k, :], a, values.max(initial=0))
        orthonormal(u)
        orthonormal(adjoint(vt))


def tridiagonal_solve(program, b):
    bands = [random(b.shape[:-1], b.dtype) for _ in range(3)]
    *_, x, status = yield lapack(program, "gtsv", [*bands, b], [*bands, b, info(b)])
    a = sum(band[..., None] * np.eye(b.shape[-2], k=k, dtype=b.dtype) for k, band in zip((-1, 0, 1), bands))
    close(a @ x, b, np.abs(x).max())
    assert not status.any()


ALL = [cholesky, triangular_solve, lu, qr, householder_product, eigh, svd, tridiagonal_solve]


def verify(cases, portable=False):
    """Each case is a check and its arguments."""
    program = Program()
    checks = [check(program, *arguments) for check, *arguments in cases]
    for check in checks:
        next(check)
    for check, results in zip(checks, (program.exported() if portable else program).run()):
        with pytest.raises(StopIteration):
            check.send(results)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((1, 1), np.float64),
        ((11, 4, 3), np.float32),
        ((2, 3), np.complex128),
        ((2, 37, 35), np.float64),
        ((18, 41), np.float32),
        ((21, 19), np.complex64),
    ],
)
def test_factorisations(shape, dtype):
    verify([(check, random(shape, dtype)) for check in ALL])


def test_options():
    a = random((9, 5), np.complex128)
    solves = [(triangular_solve, a, *options) for options in itertools.product("LR", "LU", "NC", "N")]
    solves += [(triangular_solve, a, "L", "U", "T", "U"), (triangular_solve, a[:3], "L", "L", "T", "U")]
    verify(
        [
            *solves,
            (cholesky, a, "U"),
            (eigh, a, "U"),
            (svd, a.real, "A"),
            (svd, a.real, "N"),
            (householder_product, a, 9),
        ]
    )


def hard_matrices(n):
    a = random((n, n), np.float64)
    graded = a * np.logspace(0, -30, n)
    shift = np.eye(n, k=1)
    wilkinson = np.diag(np.abs(np.arange(n) - n // 2)) + shift + shift.T
    gaps = np.diag(np.arange(n) % 3.0) + shift
    scaled = [a * 1e300, a * 1e-300, graded.T @ graded, graded[::-1, ::-1], a[:, :2] @ a[:2]]
    return np.stack([0 * a, np.eye(n), np.ones((n, n)), shift, shift.T, wilkinson, gaps, *scaled])


def test_hard_matrices():
    verify([(check, a) for check in (lu, eigh, svd) for a in hard_matrices(13)])


@pytest.mark.parametrize("n", [3, 20])
def test_failures_are_signalled(n):
    indefinite, broken = np.diag(np.where(np.arange(n) == 1, 0.0, 4.0)), np.where(np.eye(n, k=-1), np.inf, 1.0)
    zero, program = np.zeros(n), Program()
    lapack(program, "potrf", [indefinite], [indefinite, info(indefinite)], uplo="L")
    program.call("stablehlo.cholesky", [indefinite], [indefinite], "lower = true")
    lapack(program, "syevd", [broken], [broken, zero, info(broken)], mode="V", uplo="L")
    lapack(program, "gesdd", [broken], [broken, zero, broken, broken, info(broken)], mode="S")
    lapack(
        program, "gtsv", [zero, np.diagonal(indefinite), zero, indefinite], [zero, zero, zero, indefinite, info(broken)]
    )
    (partial, status), [factor], *others = program.run()
    assert (partial[0, 0], status) == (2, 2)
    np.testing.assert_array_equal(factor, np.tril(np.full((n, n), np.nan)))
    assert all(results[-1] > 0 for results in others)


@pytest.mark.parametrize(("shape", "dtype"), [((2, 7, 5), np.float32), ((4, 6), np.complex128)])
def test_portable_expansions(shape, dtype):
    a = random(shape, dtype)
    verify([*((check, a) for check in ALL[2:]), (svd, np.ones_like(a), "A")], portable=True)
