"""ONNX models, through torch-mlir's importer. This needs neither PyTorch nor JAX."""

from __future__ import annotations

import io
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnxscript.optimizer
from google.protobuf.message import DecodeError
from numpy.typing import ArrayLike, NDArray
from torch_mlir import ir
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.extras import onnx_importer
from torch_mlir.passmanager import PassManager

from . import tools
from .compiler import MODES, FilePath, output_flags
from .library import Library, load
from .tools import Error

Source: TypeAlias = FilePath | onnx.ModelProto
Shapes = Mapping[str, int | Sequence[int]]

# The importer's patterns start at this operator set, for some ops.
OLDEST_OPSET = 17
# It makes loops of these, which it cannot take on to StableHLO.
LOOPING_OPS = {"LSTM", "GRU", "RNN", "Loop", "Scan"}


def _read(source: Source) -> onnx.ModelProto:
    if isinstance(source, onnx.ModelProto):
        return onnx.ModelProto.FromString(source.SerializeToString())
    try:
        model = onnx.load(os.fspath(source), format="protobuf")
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise Error(f"cannot read {source} as an ONNX model: {error}") from error
    if not model.graph.output:
        raise Error(f"{source} holds no ONNX graph")
    return model


def _fix_shapes(graph: onnx.GraphProto, examples: Sequence[ArrayLike], shapes: Shapes) -> None:
    if examples and len(examples) != len(graph.input):
        raise TypeError(
            f"the model takes {', '.join(one.name for one in graph.input)}, but there are {len(examples)} examples"
        )
    given: dict[str, Any] = {one.name: np.shape(example) for one, example in zip(graph.input, examples)} | dict(shapes)
    dims = {one.name: one.type.tensor_type.shape.dim for one in graph.input}
    known = [*dims, *dict.fromkeys(dim.dim_param for own in dims.values() for dim in own if dim.dim_param)]
    if unknown := given.keys() - known:
        raise Error(f"the model has no input or size named `{min(unknown)}`; there are {', '.join(known)}")
    for name in [name for name in dims if name in given]:
        shape, stated = (
            np.atleast_1d(given[name]).tolist(),
            [dim.dim_param or dim.dim_value or "?" for dim in dims[name]],
        )
        wanted = [
            given.setdefault(one, size) if one in known else size if one == "?" else one
            for one, size in zip(stated, shape)
        ]
        if len(stated) != len(shape) or wanted != shape:
            raise Error(f"`{name}` has the shape {stated}, so it cannot be {shape}")
        for dim, size in zip(dims[name], shape):
            dim.dim_value = size
    for name, own in dims.items():
        for dim in own:
            if not dim.HasField("dim_value") or dim.dim_value < 0:
                if dim.dim_param not in given:
                    flag = f"--shape {dim.dim_param}=1" if dim.dim_param else f"--shape {name}=1x..."
                    raise Error(f"`{name}` has an open size: give example inputs or `shapes`; as a flag, {flag}")
                dim.dim_value = given[dim.dim_param]
    # Stated shapes of other values may hold the old sizes.
    graph.ClearField("value_info")
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")


def _prepared(source: Source, examples: Sequence[ArrayLike], shapes: Shapes) -> onnx.ModelProto:
    model = _read(source)
    # Old files list their weights among the inputs.
    weights = {one.name for one in model.graph.initializer}
    for at in reversed([at for at, one in enumerate(model.graph.input) if one.name in weights]):
        del model.graph.input[at]
    model.ir_version = max(model.ir_version, 4)
    _fix_shapes(model.graph, examples, shapes)
    if any(one.domain in ("", "ai.onnx") and one.version < OLDEST_OPSET for one in model.opset_import):
        model = onnx.version_converter.convert_version(model, OLDEST_OPSET)
    # The importer needs the arithmetic on shapes to be folded away.
    return onnx.shape_inference.infer_shapes(onnxscript.optimizer.optimize(model), data_prop=True)


def _refuse_unknown(module: Any) -> None:
    for op in module.regions[0].blocks[0].operations[0].regions[0].blocks[0].operations:
        if op.operation.name == "torch.operator":
            raise Error(f"torch-mlir cannot import this model: {op.location}: it lacks {op.attributes['name']}")


def export(source: Source, *examples: ArrayLike, shapes: Shapes | None = None) -> bytes:
    """The model as StableHLO. Open sizes are those of the examples, or of `shapes`, by an input's name or their own."""
    model = _prepared(source, examples, shapes or {})
    with ir.Context() as context:
        torch_dialect.register_dialect(context)
        try:
            described = onnx_importer.ModelInfo(model)
            module = described.create_module(context=context).operation
            onnx_importer.NodeImporter.define_function(described.main_graph, module).import_all()
            PassManager.parse("builtin.module(torch-onnx-to-torch-backend-pipeline)").run(module)
            _refuse_unknown(module)
            PassManager.parse("builtin.module(torch-backend-to-stablehlo-backend-pipeline)").run(module)
        except (ir.MLIRError, onnx_importer.OnnxImportError) as error:
            cause = next(iter(getattr(error, "error_diagnostics", ())), None)
            said = f"{cause.location}: {cause.message[:300]}" if cause else error
            if loops := LOOPING_OPS.intersection(node.op_type for node in model.graph.node):
                said = f"it lacks `{min(loops)}`; give hloc the PyTorch module itself ({said})"
            raise Error(f"torch-mlir cannot import this model: {said}") from None
        main = module.regions[0].blocks[0].operations[0].attributes
        main["sym_name"] = ir.StringAttr.get("main")
        for side, key, values in (
            ("arg_attrs", "jax.arg_info", model.graph.input),
            ("res_attrs", "jax.result_info", model.graph.output),
        ):
            main[side] = ir.ArrayAttr.get([ir.DictAttr.get({key: ir.StringAttr.get(one.name)}) for one in values])
        text = io.BytesIO()
        module.print(file=text, binary=True, enable_debug_info=True)
        return text.getvalue()


def build(
    source: Source,
    *examples: ArrayLike,
    output: FilePath,
    shapes: Shapes | None = None,
    flags: Sequence[str] = (),
    **options: Any,
) -> None:
    """`hloc.compiler.build` for an ONNX model. A derivative's keyword takes inputs by number or by name."""
    if unknown := options.keys() - {"header", "name", "target", "cpu", *MODES}:
        raise TypeError(f"unknown keyword {min(unknown)!r} for an ONNX model")
    spelled = {
        key: ",".join(map(str, np.atleast_1d(value))) if key in MODES else value for key, value in options.items()
    }
    tools.run(["compile", "-", *output_flags(output, **spelled), *flags], export(source, *examples, shapes=shapes))


class Model:
    """A compiled model. It takes its inputs in order or by name, and returns the list of its outputs."""

    def __init__(self, library: Library) -> None:
        self.library = library

    def __call__(self, *inputs: ArrayLike, **named: ArrayLike) -> list[NDArray[Any]]:
        rest = [slot.name or "" for slot in self.library.inputs[len(inputs) :]]
        if named.keys() != set(rest):
            raise TypeError(f"the inputs are {', '.join(str(slot.name) for slot in self.library.inputs)}")
        return self.library(*inputs, *(named[name] for name in rest))


def compile(source: Source, *examples: ArrayLike, threads: int | None = None, **options: Any) -> Model:
    with tempfile.TemporaryDirectory(prefix="hloc-") as folder:
        build(source, *examples, output=Path(folder) / "model.so", **options)
        return Model(load(Path(folder) / "model.so", threads=threads))
