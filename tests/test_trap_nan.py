"""`hloc run --trap-nan` blames the op whose NaN or infinity reaches a result, and no other."""

from pathlib import Path

import numpy as np
import pytest
from command import hloc, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

T, S, B, INDEX = "tensor<3xf32>", "tensor<f32>", "tensor<3xi1>", "tensor<i32>"
SUM = f"stablehlo.reduce(%y init: %none) applies stablehlo.add across dimensions = [0] : ({T}, {S}) -> {S}"
POSITIVE = f"%positive = stablehlo.compare GE, %x, %zero : ({T}, {T}) -> {B}"


def trapped(body: str, x, *flags, result=T, status=1) -> str:
    text = f"""func.func @main(%x: {T} loc("x")) -> {result} {{
      %zero = stablehlo.constant dense<0.0> : {T}
      %none = stablehlo.constant dense<0.0> : {S}
      %mask = stablehlo.constant dense<0xFF800000> : {T}
      {body}
      return %r : {result}
    }}"""
    np.save("x.npy", np.float32(x))
    Path("r.npz").unlink(missing_ok=True)
    done = hloc(
        "run", write("model.mlir", text), "--input", "x.npy", "--trap-nan", "-o", "r.npz", *flags, status=status
    )
    assert Path("r.npz").exists() == (status == 0)
    return done.stderr


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_element_that_reaches_the_result_and_the_users_line(level):
    write("mine.py", "def f(x):\n    return log(x)\n")
    body = f"""{POSITIVE}
      %root = stablehlo.sqrt %x : {T}
      %log = stablehlo.log %x : {T} loc("mine.py":2:11)
      %both = stablehlo.add %log, %root : {T}
      %y = stablehlo.select %positive, %both, %zero : {B}, {T}
      %r = {SUM}"""
    said = trapped(body, [-1, 2, 0], level, result=S)
    assert said.startswith("model.mlir:7:14: error: stablehlo.log makes -inf at index [2] of tensor<3xf32>")
    assert "mine.py:2:11: note: exported from here\n    return log(x)" in said and "operand 0 is 0.0" in said
    assert trapped(body, [-1, 2, 3], level, result=S, status=0) == ""


def test_an_infinity_that_becomes_finite_again_is_forgotten():
    body = f"""%log = stablehlo.log %x : {T}
      %y = stablehlo.exponential %log : {T}
      %r = stablehlo.divide %y, %x : {T}"""
    said = trapped(body, [1, 0, 1])
    assert "stablehlo.divide makes NaN at index [1]" in said and "operand 1 is 0.0" in said


def test_in_a_derivative():
    body = f"%y = stablehlo.sqrt %x : {T}\n%r = {SUM}"
    assert trapped(body, [1, 0, 4], result=S, status=0) == ""
    said = trapped(body, [1, 0, 4], "--grad", "x", result=S)
    assert said.startswith("model.mlir:5:") and "of stablehlo.sqrt, makes inf at index [1]" in said


def test_the_trip_of_a_loop_with_a_branch():
    body = f"""%start = stablehlo.constant dense<0> : {INDEX}
      %one = stablehlo.constant dense<1> : {INDEX}
      %trips = stablehlo.constant dense<40> : {INDEX}
      %n, %r = stablehlo.while(%i = %start, %y = %x) : {INDEX}, {T} cond {{
        %more = stablehlo.compare LT, %i, %trips : ({INDEX}, {INDEX}) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      }} do {{
        %odd = stablehlo.and %i, %one : {INDEX}
        %next = "stablehlo.case"(%odd) ({{
          %reversed = stablehlo.reverse %y, dims = [0] : {T}
          stablehlo.return %reversed : {T}
        }}, {{
          %square = stablehlo.multiply %y, %y : {T}
          stablehlo.return %square : {T}
        }}) : ({INDEX}) -> {T}
        %j = stablehlo.add %i, %one : {INDEX}
        stablehlo.return %j, %next : {INDEX}, {T}
      }}"""
    said = trapped(body, [16, 1, 2])
    assert "stablehlo.multiply makes inf at index [2]" in said and "operand 0 is 1.8446744e19" in said


def test_a_product_shows_the_elements_that_it_sums():
    said = trapped(f"%r = stablehlo.dot %x, %x : ({T}, {T}) -> {S}", [1, 1e30, 2], result=S)
    assert "makes inf of tensor<f32>" in said and "operand 1 at [:] of tensor<3xf32> is [1.0, 1e30, 2.0]" in said


def test_a_mask_is_no_fault_until_it_becomes_a_nan():
    masked = f"{POSITIVE}\n%y = stablehlo.select %positive, %x, %mask : {B}, {T}\n"
    assert "a constant of the program" in trapped(masked + f"%r = stablehlo.add %y, %x : {T}", [1, -1, 1], status=0)
    said = trapped(masked + f"%r = stablehlo.multiply %y, %zero : {T}", [1, -1, 1])
    assert "stablehlo.multiply makes NaN at index [1]" in said and "operand 0 is -inf" in said


def test_a_nan_in_an_input_is_named():
    assert "input 0 (x)" in trapped(f"%r = stablehlo.sine %x : {T}", [1, np.nan, 1], status=0)


@pytest.mark.parametrize("element", ["f16", "complex<f32>"])
def test_other_types(element):
    other = f"tensor<3x{element}>"
    body = f"%y = stablehlo.convert %x : ({T}) -> {other}\n%r = stablehlo.exponential %y : {other}"
    assert "stablehlo.exponential makes" in trapped(body, [1, 100, 1], result=other)
