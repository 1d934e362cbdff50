"""FFTs against NumPy, at lengths and batch sizes that take each path."""

import numpy as np
import pytest
from calls import Program

# The shape, and how many of its last axes are transformed.
LINES = [((5, 1), 1), ((2,), 1), ((9, 6), 1), ((17, 400), 1), ((4, 77), 1), ((0, 8), 1)]
LONG = [((96,), 1), ((2, 5000), 1), ((4, 37), 1), ((1, 1031), 1), ((1, 270), 1)]
GRIDS = [((3, 9, 16), 2), ((4, 6, 2), 3)]


def check(cases, kinds, real):
    random, program, expected = np.random.default_rng(0), Program(), []
    complex_type = np.result_type(real, np.complex64)
    for shape, rank in cases:
        axes, lengths = tuple(range(-rank, 0)), shape[-rank:]
        for kind in kinds:
            dims = (*shape[:-1], shape[-1] // 2 + 1) if kind == "irfft" else shape
            x = (random.normal(size=dims) + 1j * random.normal(size=dims)).astype(complex_type)
            x = x.real.copy() if kind == "rfft" else x
            want = getattr(np.fft, f"{kind}n")(x.astype(np.result_type(x, np.float64)), lengths, axes)
            expected.append((f"{kind} {shape}", want))
            sizes = ", ".join(map(str, lengths))
            attributes = f"fft_type = #stablehlo<fft_type {kind.upper()}>, fft_length = array<i64: {sizes}>"
            program.call("stablehlo.fft", [x], [want.astype(real if kind == "irfft" else complex_type)], attributes)
    for (name, want), [got] in zip(expected, program.run()):
        tolerance = 12 * np.finfo(real).eps * np.abs(want).max(initial=0)
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize(
    ("cases", "kinds", "real"),
    [
        (LINES, ["fft", "rfft", "irfft"], np.float32),
        (LINES[2:4] + GRIDS, ["ifft", "rfft", "irfft"], np.float64),
        (LONG, ["fft"], np.float64),
        (LONG[::2], ["ifft", "rfft", "irfft"], np.float32),
        (LONG[1:2], ["rfft", "irfft"], np.float64),
    ],
)
def test_against_numpy(cases, kinds, real):
    check(cases, kinds, real)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_filtering_rows_a_tile_at_a_time(threads):
    real, spectrum = "tensor<1000x60xf32>", "tensor<1000x31xcomplex<f32>>"
    x, program = np.random.default_rng(0).normal(size=(1000, 60)).astype(np.float32), Program()
    program.inputs, program.results = [x], [[x]]
    program.lines = [
        f"%square = stablehlo.multiply %x0, %x0 : {real}",
        f"%f = stablehlo.fft %square, type = RFFT, length = [60] : ({real}) -> {spectrum}",
        f"%g = stablehlo.multiply %f, %f : {spectrum}",
        f"%y0 = stablehlo.fft %g, type = IRFFT, length = [60] : ({spectrum}) -> {real}",
    ]
    [[got]] = program.run("--threads", threads)
    np.testing.assert_allclose(got, np.fft.irfft(np.fft.rfft(x.astype(np.float64) ** 2) ** 2), rtol=0, atol=2e-4)
