"""Every factorisation by reconstruction and orthogonality, on the matrices that make reflectors underflow or vanish."""

import numpy as np
import pytest
from calls import Program
from test_general_linalg import adjoint, call, product_of_reflectors, random

N = 16


def hard_matrices(dtype):
    a, limits = random(dtype, N, N), np.finfo(dtype)
    ones, basis = np.ones((N, N)), np.linalg.qr(a)[0]
    repeated = basis * (np.arange(N) % 3) @ adjoint(basis)
    huge, tiny = limits.max / 1e3, limits.tiny * 1e3
    kinds = [ones, 0 * a, np.eye(N), a[:, :2] @ a[:2], repeated, np.eye(N, k=1), a * np.logspace(0, -44, N)]
    return np.stack([*kinds, a * huge, a * tiny, ones * huge, ones * tiny, ones * (a[0, 0] / 4)]).astype(dtype)


def assert_factors(a, left, middle, right):
    """`a = left middle right^H`, with orthonormal `left` and `right`."""
    tolerance, scale = 40 * N * np.finfo(a.dtype).eps, np.abs(a).max() or 1
    for q in (left, right):
        np.testing.assert_allclose(adjoint(q) @ q, np.eye(N), atol=tolerance)
    parts = [x.real.astype(float) / scale + 1j * (x.imag.astype(float) / scale) for x in (middle, a)]
    np.testing.assert_allclose(left @ parts[0] @ adjoint(right), parts[1], atol=tolerance)


@pytest.mark.parametrize("is_portable", [False, True], ids=["kernels", "portable"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
def test_factorisations(dtype, is_portable):
    a, program = hard_matrices(dtype), Program()
    is_complex, hermitian = a.dtype.kind == "c", a / 2 + adjoint(a) / 2
    row, short, info = a[:, 0], a[:, 0, 1:], np.zeros(len(a), np.int32)
    call(program, "geqrf", [a], [a, row])
    call(program, "gehrd", [a], [a, short, info], low=1, high=N)
    call(program, "hetrd" if is_complex else "sytrd", [hermitian], [a, row.real, short.real, short, info], uplo="L")
    call(program, "gees", [a], [a, a, *[row] * (1 if is_complex else 2), info, info], mode="V", sort="N")
    call(program, "heevd" if is_complex else "syevd", [hermitian], [a, row.real, info], mode="V", uplo="L")
    call(program, "gesdd", [a], [a, row.real, a, a, info], mode="S")
    order = np.zeros(row.shape, np.int32)
    program.lines.append(f"%free = stablehlo.constant dense<0> : tensor<{len(a)}x{N}xi32>")
    call(program, "geqp3", [a, order], [a, order, row])
    program.lines[-1] = program.lines[-1].replace(f"%x{len(program.inputs) - 1})", "%free)")
    results = (program.exported() if is_portable else program).run()

    for member, matrix in enumerate(a):
        qr, hessenberg, tridiagonal, schur, eigh, svd, pivoted = ([x[member] for x in one] for one in results)
        assert_factors(matrix, product_of_reflectors(*qr, 0), np.triu(qr[0]), np.eye(N))
        q = product_of_reflectors(*hessenberg[:2], 1)
        assert_factors(matrix, q, np.triu(hessenberg[0], -1), q)
        packed, main, beside, taus, _ = tridiagonal
        q = product_of_reflectors(packed, taus, 1)
        assert_factors(hermitian[member], q, np.diag(main) + np.diag(beside, 1) + np.diag(beside, -1), q)
        assert_factors(matrix, schur[1], np.triu(schur[0], -1), schur[1])
        assert_factors(hermitian[member], eigh[0], np.diag(eigh[1]), eigh[0])
        assert_factors(matrix, svd[2], np.diag(svd[1]), adjoint(svd[3]))
        q = product_of_reflectors(pivoted[0], pivoted[2], 0)
        assert_factors(matrix, q, np.triu(pivoted[0]), np.eye(N)[:, pivoted[1] - 1])
        assert schur[-1] == eigh[-1] == svd[-1] == 0
