"""Past a limit of docs/limits.md hloc refuses, within a budget of CPU time and memory. Just inside one, it works."""

import os
import re
import subprocess

import pytest
from command import HLOC, hloc, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

S = "tensor<f32>"
MANY = 100_000


def identity(ty: str, before: str = "", attributes: str = "") -> str:
    return f"{before}\nfunc.func @main(%x: {ty}) -> {ty} attributes {{{attributes}}} {{ return %x : {ty} }}"


def nested_branches(depth: int) -> str:
    opening = '%0 = "stablehlo.case"(%i) ({\n' * depth + "%0 = stablehlo.constant dense<2.0> : tensor<f32>\n"
    closing = f"stablehlo.return %0 : {S} }}) : (tensor<i32>) -> {S}\n" * depth
    index = "%i = stablehlo.constant dense<0> : tensor<i32>"
    return f"func.func @main() -> {S} {{\n{index}\n{opening}{closing}return %0 : {S} }}"


def call_chain(length: int, calls_each: int) -> str:
    def function(name: str, body: str) -> str:
        return f"func.func @{name}(%v0: {S}) -> {S} {{\n{body}}}\n"

    def calls(name: str) -> str:
        lines = [f"%v{i + 1} = call @{name}(%v{i}) : ({S}) -> {S}\n" for i in range(calls_each)]
        return "".join(lines) + f"return %v{calls_each} : {S}\n"

    links = [function(f"f{i}" if i else "main", calls(f"f{i + 1}")) for i in range(length)]
    return "".join(links) + function(f"f{length}", f"%0 = stablehlo.sine %v0 : {S}\nreturn %0 : {S}\n")


def doubling(sigil: str, first: str, pair: str, count: int = 60) -> str:
    names = [f"{sigil}a{i}" for i in range(count + 1)]
    return f"{names[0]} = {first}\n" + "".join(f"{new} = {pair.format(old)}\n" for old, new in zip(names, names[1:]))


def computed(ty: str) -> str:
    return f"""func.func @main(%x: {S}) -> {S} {{
      %0 = stablehlo.broadcast_in_dim %x, dims = [] : ({S}) -> {ty}
      %1 = stablehlo.optimization_barrier %0 : {ty}
      %2 = stablehlo.reduce(%1 init: %x) applies stablehlo.add across dimensions = [0] : ({ty}, {S}) -> {S}
      return %2 : {S}
    }}"""


def derivative(order: int, loops: int) -> str:
    """Of a sine inside this many loops."""
    body, result = f"%y = stablehlo.sine %x{loops} : {S}", "%y"
    for level in reversed(range(loops)):
        body = f"""%w{level} = stablehlo.while(%x{level + 1} = %x{level}) : {S} cond {{
          %c = stablehlo.compare LT, %x{level + 1}, %x0 : ({S}, {S}) -> tensor<i1>
          stablehlo.return %c : tensor<i1>
        }} do {{ {body}\nstablehlo.return {result} : {S} }}"""
        result = f"%w{level}"
    names = [*(f"@f{level}" for level in range(order)), "@main"]
    bodies = [f"{body}\nreturn {result}"]
    bodies += [f'%g = gradient.grad "auto" {name}(%x0) : ({S}) -> {S}\nreturn %g' for name in names[:-1]]
    functions = [
        f"func.func {name}(%x0: {S}) -> {S} {{ {text} : {S} }}" for name, text in zip(names, bodies, strict=True)
    ]
    return "\n".join(functions).replace("func.func @f", "func.func private @f")


PAST_A_LIMIT = {
    "order of a derivative": (lambda: derivative(11, 0), "derivatives are nested more than 10 deep"),
    "loops in a derivative": (lambda: derivative(1, 100), "loops are nested more than 32 deep"),
    "regions": (lambda: nested_branches(MANY), "nested more than 200 deep"),
    "tuples": (lambda: identity("tuple<" * MANY + ">" * MANY), "nested more than 200 deep"),
    "arrays": (lambda: identity(S, attributes="a = " + "[" * MANY + "]" * MANY), "nested more than 200 deep"),
    "literal": (lambda: identity(S, attributes=f"a = dense<{'[' * MANY}{']' * MANY}> : {S}"), "nested more than"),
    "locations": (lambda: identity(S) + " loc(" + '"a"(' * MANY + "unknown" + ")" * (MANY + 1), "nested more than"),
    "upstream regions": (lambda: "llvm.func @f() " + "{ a.b " * MANY + "}" * MANY, "nested more than 200 deep"),
    "deep aliases": (lambda: identity("!a9999", doubling("!", S, "tuple<{0}>", 9999)), "nested more than 200 deep"),
    "type aliases": (lambda: identity("!a60", doubling("!", S, "tuple<{0}, {0}>")), "longer than this file"),
    "attribute aliases": (lambda: identity(S, doubling("#", "1", "[{0}, {0}]"), "a = #a60"), "longer than this file"),
    "rank": (lambda: identity("tensor<" + "1x" * 65 + "f32>"), "rank 65"),
    "size": (lambda: identity("tensor<1000000x1000000xf32>"), "larger than 1 TiB"),
    "overflow": (lambda: identity("tensor<4294967296x4294967296xi8>"), "larger than 1 TiB"),
    "overflow beside an empty axis": (lambda: identity(f"tensor<0x{10**30}xi8>"), "larger than 1 TiB"),
    "results": (lambda: "func.func @main() { %0:4000000000 = a.b\nreturn }", "unknown op 'a.b'"),
    "call depth": (lambda: call_chain(5000, 1), "calls are nested more than 1000 deep"),
    "inlining": (lambda: call_chain(60, 2), "grows past 2000000 ops"),
    "recursion": (lambda: call_chain(3, 1).replace("call @f3", "call @f1"), "@f1 is recursive"),
}


@pytest.mark.parametrize("kind", PAST_A_LIMIT)
def test_refusals_are_located_and_cheap(kind):
    make, cause = PAST_A_LIMIT[kind]
    write("f.mlir", make())
    # The kernel ends a process that overruns its CPU time, however busy the machine is.
    command = ["sh", "-c", 'ulimit -t 2 && exec "$0" compile f.mlir -o f.o 2> errors', HLOC]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    with open("errors") as errors:
        message = errors.readline()
    assert os.waitstatus_to_exitcode(status) == 1, message
    assert re.match(r"f\.mlir:\d+:\d+: error: ", message) and cause in message
    assert usage.ru_maxrss < 1 << 20
    assert not os.path.exists("f.o")


def test_scratch_must_fit_the_address_space():
    write("f.mlir", computed("tensor<1000000000xf32>"))
    message = hloc("compile", "f.mlir", "-O0", "-o", "f.o", "--target", "wasm32-unknown-unknown", status=1)
    assert "scratch" in message.stderr


def test_deep_regions_inside_the_limit_run():
    assert "2.0" in hloc("run", write("f.mlir", nested_branches(190))).stdout


def test_long_call_chain_inside_the_limit_compiles():
    assert "FLOPs      1\n" in hloc("inspect", write("f.mlir", call_chain(990, 1))).stdout


def test_highest_rank_compiles():
    ty = "tensor<" + "1x" * 63 + "2xf32>"
    assert "unsupported" not in hloc("inspect", write("f.mlir", identity(ty))).stdout


def test_doubling_locations_are_cut_short():
    text = identity(S) + " loc(#a60)\n" + doubling("#", 'loc("f.py":1:1)', "loc(callsite({0} at {0}))")
    assert len(hloc("opt", write("f.mlir", text), "--mlir-print-debuginfo").stdout) < 10_000
