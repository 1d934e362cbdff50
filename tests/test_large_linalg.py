"""Factorisations at the sizes that take blocks, divide and conquer, and threads."""

import numpy as np
import pytest
import test_linalg as checks
from calls import Program
from test_general_linalg import INFO, call, random
from test_linalg import ALL, adjoint, cholesky, eigh, lapack, lu, per_matrix, svd, triangular_solve, verify


@pytest.mark.parametrize(
    ("shape", "dtype"), [((203, 197), np.float64), ((131, 150), np.complex64), ((2, 205, 49), np.float32)]
)
def test_factorisations(shape, dtype):
    verify([(check, checks.random(shape, dtype)) for check in ALL[:-1]])


def test_blocks_of_complex_triangles_and_of_a_wide_lu():
    a = checks.random((197, 200), np.complex128)
    verify([(cholesky, a), (triangular_solve, a, "R", "L", "C"), (lu, checks.random((390, 401), np.float32))])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_deflation(dtype):
    """Clusters, exact repeats, zeros and graded bands, each in its own scale."""
    n = 67
    basis, shift = np.linalg.qr(random(np.float64, n, n))[0], np.eye(n, k=1)
    glued = shift * np.where(np.arange(n) % 11, 1, 1e-9)
    spectra = [np.arange(n) % 3, 1 + 1e-14 * np.arange(n), 1 + 1e-6 * np.arange(n), np.logspace(0, -25, n)]
    bands = [np.diag(abs(np.arange(n) % 11 - 5)) + glued + glued.T, np.eye(n) + shift, np.eye(n) + 1e-7 * shift.T]
    graded = (np.eye(n) + shift + shift.T) * np.logspace(0, -30, n)
    hard = np.delete(checks.hard_matrices(n), [7, 8], 0)
    matrices = [*hard, *(basis * values @ basis.T for values in spectra), *bands, graded, graded[::-1, ::-1]]

    def each(check, a):
        """One kernel for all, judged one by one."""

        def batched(program):
            alone = [check(Program(), member) for member in a]
            for one in [check(program, a), *alone]:
                next(one)
            results = yield
            for member, one in enumerate(alone):
                with pytest.raises(StopIteration):
                    one.send([result[member] for result in results])

        return (batched,)

    verify([each(check, np.stack(matrices).astype(dtype)) for check in (eigh, svd, lu)])


def test_infinities_are_signalled():
    a, program = np.where(np.eye(70, k=-1), np.inf, random(np.float64, 70, 70)), Program()
    lapack(program, "syevd", [a], [a, a[0], INFO], mode="V", uplo="L")
    lapack(program, "gesdd", [a], [a, a[0], a, a, INFO], mode="S")
    assert all(results[-1] > 0 for results in program.run())


@pytest.mark.parametrize(("dtype", "n"), [(np.float64, 133), (np.complex64, 37)])
def test_general_eigenproblems(dtype, n):
    a, program = (
        np.stack([random(dtype, n, n), np.roll(np.eye(n, dtype=dtype), 1, 0), np.tri(n, dtype=dtype)]),
        Program(),
    )
    is_complex, info = a.dtype.kind == "c", np.zeros(3, np.int32)
    values = [a[:, 0]] * (1 if is_complex else 2)
    call(program, "gees", [a], [a, a, *values, info, info], mode="V", sort="N")
    call(program, "geev", [a], [*values, a * 1j, a * 1j, info], compute_left="V", compute_right="V")
    (t, z, *_), (*parts, left, right, status) = program.run()
    checks.close(z @ t @ adjoint(z), a)
    checks.orthonormal(z)
    w = (parts[0] if is_complex else parts[0] + 1j * parts[1])[:, None]
    checks.close(a @ right, right * w, n**0.5)
    checks.close(adjoint(a) @ left, left * w.conj(), n**0.5)
    checks.close(np.linalg.norm([left, right], axis=2), 1)
    assert not status.any() and not np.tril(t, -2).any()


def test_threads_change_no_bit():
    a, program = random(np.float64, 300, 300), Program()
    lapack(program, "getrf", [a], [a, per_matrix(a, 300, dtype=np.int32), INFO])
    for odd in random(np.float32, 450, 701), random(np.complex64, 501, 403):
        lapack(program, "getrf", [odd], [odd, per_matrix(odd, min(odd.shape), dtype=np.int32), INFO])
    lapack(program, "potrf", [a @ a.T], [a, INFO], uplo="L")
    lapack(program, "geqrf", [a], [a, a[0]])
    lapack(program, "syevd", [a], [a, a[0], INFO], mode="V", uplo="L")
    lapack(program, "gesdd", [a], [a, a[0], a, a, INFO], mode="S")
    alone, few, many = ([x.tobytes() for one in program.run("--threads", n) for x in one] for n in "125")
    assert alone == few == many


@pytest.mark.parametrize("flags", [["--cpu", "x86-64"], ["--target", "aarch64-linux-gnu", "--runner", "qemu-aarch64"]])
def test_narrower_vectors(flags):
    a, program = random(np.float32, 130, 130), Program()
    each = [check(program, a) for check in (lu, eigh, svd)]
    for check in each:
        next(check)
    for check, results in zip(each, program.run(*flags, "--flush-subnormals"), strict=True):
        with pytest.raises(StopIteration):
            check.send(results)
