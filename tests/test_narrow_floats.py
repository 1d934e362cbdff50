"""Every code of every float type under 9 bits, and rounding at and around every midpoint."""

import math
from pathlib import Path

import numpy as np
import pytest
from calls import hloc

# Exponent bits, mantissa bits, bias, and which codes are not finite.
FORMATS = {
    "f4E2M1FN": (2, 1, 1, "none"),
    "f6E2M3FN": (2, 3, 1, "none"),
    "f6E3M2FN": (3, 2, 3, "none"),
    "f8E3M4": (3, 4, 3, "ieee"),
    "f8E4M3": (4, 3, 7, "ieee"),
    "f8E5M2": (5, 2, 15, "ieee"),
    "f8E4M3FN": (4, 3, 7, "top"),
    "f8E8M0FNU": (8, 0, 127, "top"),
    "f8E4M3FNUZ": (4, 3, 8, "negative zero"),
    "f8E4M3B11FNUZ": (4, 3, 11, "negative zero"),
    "f8E5M2FNUZ": (5, 2, 16, "negative zero"),
}


def all_values(name: str) -> np.ndarray:
    exponent_bits, mantissa_bits, bias, specials = FORMATS[name]
    exponent, mantissa = np.divmod(np.arange(1 << (exponent_bits + mantissa_bits)), 1 << mantissa_bits)
    is_normal = (exponent > 0) | (mantissa_bits == 0)
    values = np.ldexp(is_normal + mantissa / (1 << mantissa_bits), exponent + ~is_normal - bias)
    if specials == "ieee":
        values[exponent == exponent.max()] = [math.inf] + [math.nan] * mantissa.max()
    if specials == "top":
        values[-1] = math.nan
    if mantissa_bits > 0:
        values = np.concatenate([values, -values])
    if specials == "negative zero":
        values[128] = math.nan
    return values


def rounding_cases(name: str, dtype: type) -> tuple[np.ndarray, np.ndarray]:
    _, mantissa_bits, _, specials = FORMATS[name]
    values = all_values(name)
    grid = values[np.isfinite(values) & ~np.signbit(values)]
    low, high = grid[:-1], grid[1:]
    if mantissa_bits == 0:
        low, high = low[1:], high[1:]
    middle = ((low + high) / 2).astype(dtype)
    ties = high if mantissa_bits == 0 else np.where(np.arange(len(low)) % 2 == 0, low, high)
    beyond = {"none": grid[-1], "ieee": math.inf}.get(specials, math.nan)
    inputs = np.concatenate([grid, np.nextafter(middle, 0), middle, np.nextafter(middle, math.inf), [math.inf]])
    rounded = np.concatenate([grid, low, ties, high, [beyond]])
    if mantissa_bits == 0:
        return np.append(inputs, [0, -1]).astype(dtype), np.append(rounded, [math.nan] * 2)
    inputs, rounded = np.append(inputs, 2 * grid[-1]), np.append(rounded, beyond)
    return np.concatenate([inputs, -inputs]).astype(dtype), np.concatenate([rounded, -rounded])


@pytest.mark.parametrize("name", FORMATS)
def test_conversions(name: str, tmp_path: Path) -> None:
    values = all_values(name)
    (singles, from_singles), (doubles, from_doubles) = (rounding_cases(name, t) for t in (np.float32, np.float64))
    codes, count = f"tensor<{len(values)}x{name}>", len(singles)
    decoded, rounded = f"tensor<{len(values)}xf64>", f"tensor<{count}x{name}>"
    text = f"""
    func.func @main(%codes: {codes}, %x: tensor<{count}xf32>, %y: tensor<{count}xf64>)
        -> ({decoded}, {rounded}, {rounded}) {{
      %0 = stablehlo.convert %codes : ({codes}) -> {decoded}
      %1 = stablehlo.convert %x : (tensor<{count}xf32>) -> {rounded}
      %2 = stablehlo.convert %y : (tensor<{count}xf64>) -> {rounded}
      return %0, %1, %2 : {decoded}, {rounded}, {rounded}
    }}"""
    np.savez(tmp_path / "in.npz", np.arange(len(values), dtype=np.uint8).view("V1"), singles, doubles)
    hloc("run", "-", "--input", tmp_path / "in.npz", "--output", tmp_path / "out.npz", text=text)
    with np.load(tmp_path / "out.npz") as results:
        np.testing.assert_array_equal(results["arr_0"], values)
        np.testing.assert_array_equal(values[results["arr_1"].view(np.uint8)], from_singles)
        np.testing.assert_array_equal(values[results["arr_2"].view(np.uint8)], from_doubles)
