"""Gives a JAX function's arrays the names that they have in another framework."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any


class Named:
    """A function with a name for each leaf of its arguments and of its results."""

    def __init__(self, function: Callable[..., Any], inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self._function, self._inputs, self._outputs = function, inputs, outputs

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)

    def renamed(self, exported: Any) -> Any:
        from jax.interpreters import mlir
        from jaxlib.mlir import ir
        from jaxlib.mlir.dialects import stablehlo

        def with_names(attributes: Any, key: str, names: Sequence[str]) -> Any:
            fields = [
                {one.name: one.attr for one in ir.DictAttr(each)}
                for each in attributes or [ir.DictAttr.get()] * len(names)
            ]
            named = zip(fields, names, strict=True)
            return ir.ArrayAttr.get([ir.DictAttr.get({**own, key: ir.StringAttr.get(name)}) for own, name in named])

        with mlir.make_ir_context() as context:
            module = stablehlo.deserialize_portable_artifact(context, exported.mlir_module_serialized)
            main = ir.SymbolTable(module.operation)["main"].attributes
            for side, key, names in (
                ("arg_attrs", "jax.arg_info", self._inputs),
                ("res_attrs", "jax.result_info", self._outputs),
            ):
                main[side] = with_names(main[side] if side in main else None, key, names)
            serialized = stablehlo.serialize_portable_artifact(module, stablehlo.get_current_version(), True)
        return dataclasses.replace(exported, mlir_module_serialized=serialized)
