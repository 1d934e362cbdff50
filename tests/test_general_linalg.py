"""General eigenproblems and the reductions before them, judged by their defining equations and by NumPy."""

import numpy as np
import pytest
from calls import Program

INFO = np.int32(0)


def call(program: Program, routine: str, operands: list, results: list, **options: object) -> None:
    letter = {"f": "s", "d": "d", "F": "c", "D": "z"}[operands[0].dtype.char]
    spelled = [f"{k} = {ord(v)} : ui8" if isinstance(v, str) else f"{k} = {str(v).lower()}" for k, v in options.items()]
    attributes = f'call_target_name = "lapack_{letter}{routine}_ffi", mhlo.backend_config = {{{", ".join(spelled)}}}'
    program.call("stablehlo.custom_call", operands, results, attributes)


def random(dtype: type, *dims: int) -> np.ndarray:
    parts = np.random.default_rng(sum(dims)).normal(size=(2, *dims))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def adjoint(a: np.ndarray) -> np.ndarray:
    return a.conj().swapaxes(-1, -2)


def awkward_matrices(dtype: type, n: int) -> np.ndarray:
    a, huge = random(dtype, 6, n, n), np.finfo(dtype).max ** 0.9
    cycle, jordan = np.roll(np.eye(n), 1, 0), np.eye(n) + np.eye(n, k=1)
    special = [cycle, jordan, jordan.T, np.zeros((n, n)), np.ones((n, n)), a[0] - a[0].T, a[1] * huge, a[2] / huge]
    return np.concatenate([a, special]).astype(dtype)


@pytest.mark.parametrize(("dtype", "n"), [(np.float64, 7), (np.complex64, 5), (np.float32, 2), (np.float64, 1)])
def test_schur_forms_and_eigenvectors(dtype: type, n: int) -> None:
    a, program = awkward_matrices(dtype, n), Program()
    a[-1, 0, 0] = 0
    given = np.concatenate([a, np.full((1, n, n), np.nan, dtype)])
    is_complex, vectors, info = a.dtype.kind == "c", given * 1j, np.zeros(len(given), np.int32)
    values = [given[:, 0]] * (1 if is_complex else 2)
    call(program, "gees", [given], [given, given, *values, info, info], mode="V", sort="N")
    call(program, "geev", [given], [*values, vectors, vectors, info], compute_left="V", compute_right="V")
    schur, eig = program.run()
    assert schur[-1].tolist() == eig[-1].tolist() == [0] * len(a) + [1]

    tolerance, scale = 100 * np.finfo(dtype).eps, np.abs(a).max((1, 2), keepdims=True) + np.finfo(dtype).tiny
    t, z = schur[0][:-1], schur[1][:-1]
    np.testing.assert_allclose(z @ (t / scale) @ adjoint(z), a / scale, atol=tolerance)
    np.testing.assert_allclose(z @ adjoint(z), np.broadcast_to(np.eye(n), a.shape), atol=tolerance)
    assert not np.tril(t, -1 if is_complex else -2).any()
    for member, i in np.argwhere(np.diagonal(t, -1, 1, 2)):
        (p, q), (r, s) = t[member, i : i + 2, i : i + 2]
        assert p == s and np.sign(q) == -np.sign(r)

    w = (eig[0] if is_complex else eig[0] + 1j * eig[1])[:-1, None] / scale
    left, right = eig[-3][:-1], eig[-2][:-1]
    np.testing.assert_allclose(a / scale @ right, right * w, atol=tolerance)
    np.testing.assert_allclose(adjoint(a / scale) @ left, left * w.conj(), atol=tolerance)
    np.testing.assert_allclose(np.linalg.norm([left, right], axis=2), 1, atol=tolerance)
    found = (w * scale)[:6]
    assert np.abs(found - np.linalg.eigvals(a[:6])[..., None]).min(2).max() < 10 * tolerance


def test_balancing_finds_small_roots_beside_large_ones() -> None:
    roots, program = 10.0 ** np.arange(-8, 9, 2), Program()
    companion = np.eye(9, k=-1)
    companion[0] = -np.poly(roots)[1:]
    call(program, "geev", [companion], [roots, roots, companion * 1j, companion * 1j, INFO])
    np.testing.assert_allclose(np.sort(program.run()[0][0]), roots, rtol=1e-9)


def product_of_reflectors(packed: np.ndarray, taus: np.ndarray, offset: int) -> np.ndarray:
    q = np.eye(len(packed))
    for j, tau in enumerate(taus):
        v = np.concatenate([np.zeros(j + offset), [1], packed[j + offset + 1 :, j]])
        q = q - tau * np.outer(q @ v, v.conj())
    return q


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_reductions(dtype: type) -> None:
    a, tall, program = random(dtype, 5, 5), random(dtype, 5, 3), Program()
    is_complex, hermitian, order = a.dtype.kind == "c", a + adjoint(a), np.zeros(3, np.int32)
    call(program, "gehrd", [a], [a, a[0, 1:], INFO], low=1, high=5)
    for uplo, part in [("L", np.tril), ("U", np.triu)]:
        results = [a, a[0].real, a[0, 1:].real, a[0, 1:], INFO]
        call(program, "hetrd" if is_complex else "sytrd", [part(hermitian)], results, uplo=uplo)
    program.lines.append("%free = stablehlo.constant dense<0> : tensor<3xi32>")
    call(program, "geqp3", [tall, order], [tall, order, tall[0]])
    program.lines[-1] = program.lines[-1].replace(f"%x{len(program.inputs) - 1})", "%free)")
    for left, transpose in [(True, False), (False, False), (False, True)]:
        call(program, "unmqr" if is_complex else "ormqr", [tall, tall[0], a], [a], left=left, transpose=transpose)
    hessenberg, lower, upper, pivoted, *applied = program.run()

    q = product_of_reflectors(*hessenberg[:2], 1)
    np.testing.assert_allclose(q @ np.triu(hessenberg[0], -1) @ adjoint(q), a, atol=1e-13)
    for (packed, d, e, taus), whole in [(lower[:4], hermitian), (map(np.flip, upper[:4]), np.flip(hermitian))]:
        q = product_of_reflectors(packed, taus, 1)
        np.testing.assert_allclose(q @ (np.diag(d) + np.diag(e, 1) + np.diag(e, -1)) @ adjoint(q), whole, atol=1e-13)
    packed, columns, taus = pivoted
    np.testing.assert_allclose(product_of_reflectors(packed, taus, 0) @ np.triu(packed), tall[:, columns - 1])
    assert np.all(np.diff(np.abs(np.diag(packed))) <= 0)
    q = product_of_reflectors(tall, tall[0], 0)
    np.testing.assert_allclose([result for [result] in applied], [q @ a, a @ q, a @ adjoint(q)])
