"""`.npy` and `.npz` as people save them, and as nobody should."""

import io
import random
import struct
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from command import HLOC, SQUARE, hloc, refusal, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

TYPES = {"?": "i1", "i1": "i8", "u2": "ui16", "i8": "i64", "f2": "f16", "f4": "f32", "f8": "f64", "c8": "complex<f32>"}


def identity(types: list[str]) -> Path:
    arguments = ", ".join(f"%{i}: {ty}" for i, ty in enumerate(types))
    values = ", ".join(f"%{i}" for i in range(len(types)))
    return write(
        "f.mlir", f"func.func @main({arguments}) -> ({', '.join(types)}) {{ return {values} : {', '.join(types)} }}"
    )


def npy(header: str, data: bytes = b"") -> bytes:
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + data


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", ["<C", ">C", "<F", ">F"])
def test_every_layout_reads_the_same(save, order):
    base = np.arange(24).reshape(2, 3, 4) % 7
    arrays = [(base + 2j * base[::-1] if code == "c8" else base).astype(code) for code in TYPES]
    save("in.npz", *(x.astype(x.dtype.newbyteorder(order[0]), order=order[1]) for x in arrays))
    hloc("run", identity([f"tensor<2x3x4x{ty}>" for ty in TYPES.values()]), "--input", "in.npz", "--output", "out.npz")
    for got, wanted in zip(np.load("out.npz").values(), arrays, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


def test_one_npy_for_each_flag():
    arrays = [np.float64(2.5), np.zeros((0, 3), np.int32), np.array([0x3F80, 0xC000], np.uint16).view("V2")]
    for index, array in enumerate(arrays):
        with open(f"in{index}.npy", "wb") as file:
            np.lib.format.write_array(file, np.asarray(array), version=(index + 1, 0))
    command = [
        "run",
        identity(["tensor<f64>", "tensor<0x3xi32>", "tensor<2xbf16>"]),
        *(f"--input=in{i}.npy" for i in range(3)),
    ]
    hloc(*command, *(f"--output=out{i}.npy" for i in range(3)))
    for index, array in enumerate(arrays):
        got = np.load(f"out{index}.npy")
        assert (got.shape, got.dtype, got.tobytes()) == (array.shape, array.dtype, array.tobytes())
    assert [line.split(" = ")[1] for line in hloc(*command).stdout.splitlines()] == ["2.5", "[]", "[1.0, -2.0]"]
    assert "gives 3 results" in refusal(*command, "--output=only.npy")
    assert not Path("only.npy").exists()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ([np.zeros(4, np.float32)], "input 0 must be tensor<3xf32>, but the array given is tensor<4xf32>"),
        ([np.zeros(3)], "the array given is tensor<3xf64>"),
        ([], "takes 1 input"),
        ([np.zeros(3, np.float32)] * 2, "gave 2"),
        ([np.array([{}, 1, 2])], "Python objects"),
        ([np.array(["a", "b", "c"])], "`<U1` has no counterpart"),
        ([np.zeros(3, [("a", "f4")])], "structured"),
    ],
)
def test_wrong_arrays_are_named(arrays, message):
    np.savez("in.npz", *arrays)
    assert message in refusal("run", write("f.mlir", SQUARE), "--input", "in.npz")


@pytest.mark.parametrize(
    ("shape", "message"),
    [("(1099511627776,)", "the file holds 12"), ("(4294967296, 4294967296)", "overflows"), ("(-3,)", "list of sizes")],
)
def test_a_shape_that_lies(shape, message):
    with zipfile.ZipFile("in.npz", "w") as archive:
        archive.writestr("x.npy", npy(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}", bytes(12)))
    assert message in refusal("run", write("f.mlir", SQUARE), "--input", "in.npz")


def test_an_archive_that_lies():
    member = npy("{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000,)}")
    with zipfile.ZipFile("in.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", member)
        archive.filelist[0].file_size += 4000000000
    assert "more than the file can hold" in refusal("run", write("f.mlir", SQUARE), "--input", "in.npz")


def test_damaged_files_are_refused_or_right():
    x = np.array([1, 2, 3], np.float32)
    write("f.mlir", SQUARE)
    chance = random.Random(1)
    for save in [np.savez, np.savez_compressed] * 20:
        whole = io.BytesIO()
        save(whole, x)
        data = bytearray(whole.getvalue())
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        Path("in.npz").write_bytes(data[: chance.choice([len(data), len(data), chance.randrange(len(data))])])
        done = subprocess.run([HLOC, "run", "f.mlir", "--input", "in.npz"], capture_output=True, check=False)
        assert done.returncode == 1 or done.returncode == 0 and b"[1.0, 4.0, 9.0]" in done.stdout, done.stderr
