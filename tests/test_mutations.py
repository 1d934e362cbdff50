"""A quick, seeded version of the fuzz targets: damaged modules are read or refused, and never crash hloc.

HLOC_MUTATION_SEEDS=N runs N seeds instead of four.
"""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest
from command import HLOC, ROOT

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SEEDS = range(int(os.environ.get("HLOC_MUTATION_SEEDS", "4")))
TOKEN = re.compile(r'"[^"\n]*"|[%@#!^]?[A-Za-z_][\w.]*|%\d+|-?\d+|\s+|.')
NUMBERS = ["0", "1", "2", "3", "-1", "7", "64", "2147483648", "9223372036854775807", "-9223372036854775808"]
ELEMENTS = ["i1", "i4", "ui8", "i32", "i64", "index", "bf16", "f32", "f64", "f8E5M2", "complex<f32>"]


def samples(folder: str) -> list[str]:
    """The parts of the lit tests in a folder, without their comments."""
    texts = (path.read_text() for path in sorted((ROOT / "lit-tests" / folder).rglob("*.mlir")))
    parts = (part for text in texts for part in text.split("// -----"))
    return [re.sub(r"(?m)^\s*//.*\n", "", part) for part in parts]


def mutate(text: str, chance: random.Random) -> str:
    """Mostly changes that still parse, so that they reach the verifiers."""
    tokens = TOKEN.findall(text)
    at, other = chance.randrange(len(tokens)), chance.choice(tokens)
    match chance.randrange(8):
        case 0 | 1 if numbers := [i for i, token in enumerate(tokens) if re.fullmatch(r"-?\d+", token)]:
            tokens[chance.choice(numbers)] = chance.choice(NUMBERS)
        case 2 if types := re.findall(r"tensor<[\w?]*>", text):
            dims = "".join(chance.choice(["0x", "1x", "2x", "3x", "?x"]) for _ in range(chance.randrange(4)))
            return text.replace(chance.choice(types), f"tensor<{dims}{chance.choice(ELEMENTS)}>")
        case 3 if len(names := re.findall(r"(?:stablehlo|chlo)\.\w+", text)) > 1:
            return text.replace(chance.choice(names), chance.choice(names), 1)
        case 4:
            tokens[at] = chance.choice([token for token in tokens if token[0] == tokens[at][0]])
        case 5:
            del tokens[at : at + chance.choice([1, 1, 2, 5, 1000])]
        case 6:
            tokens.insert(at, chance.choice([other, *'()[]{}<>,:"\\é\0']))
        case _:
            tokens[at] = other
    return "".join(tokens) or text


def survives(*arguments: str) -> str:
    done = subprocess.run([HLOC, *arguments], capture_output=True, text=True, errors="replace", timeout=300)
    assert done.returncode in (0, 1), done.stderr[-2000:]
    return done.stdout


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_text(seed):
    chance, texts = random.Random(seed), samples("dialects")
    long = [text for text in texts if len(text) > 500]
    mutants = [mutate(chance.choice(chance.choice([texts, long])), chance) for _ in range(400)]
    mutants = [mutate(text, chance) if chance.random() < 0.3 else text for text in mutants]
    Path("f.mlir").write_text("\n// -----\n".join(mutants))
    accepted = [part for part in survives("opt", "f.mlir", "--split-input-file").split("// -----\n") if part]
    assert len(accepted) > 10

    # Whatever was accepted prints as text that reads back to the same module.
    Path("printed.mlir").write_text("// -----\n".join(accepted))
    assert survives("opt", "printed.mlir", "--split-input-file").split("// -----\n") == accepted
