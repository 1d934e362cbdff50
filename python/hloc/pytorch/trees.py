"""Arguments and results as trees that JAX and PyTorch flatten in the same order."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
import torch
from torch.utils import _pytree as pytree

from .aten import to_dtype


def to_numpy(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    tensor = value.detach().cpu().resolve_conj().contiguous()
    # Through bytes, because NumPy itself has no bfloat16.
    return tensor.reshape(-1).view(torch.uint8).numpy().view(to_dtype(tensor.dtype)).reshape(tensor.shape)


def fresh_tensors(tree: Any) -> Any:
    """An export would take one tensor that is given twice for one input, and would keep an example's strides."""
    tree = pytree.tree_map_only((np.ndarray, np.generic), lambda array: torch.from_numpy(np.array(array)), tree)
    return pytree.tree_map_only(torch.Tensor, lambda x: x.detach().clone(memory_format=torch.contiguous_format), tree)


def plain(example: Any, value: Any, convert: Callable[[Any], Any] = lambda leaf: leaf) -> Any:
    """`value` as tuples and ordered dictionaries, shaped like `example`. What is no array there becomes None."""
    if isinstance(example, torch.Tensor | jax.Array | jax.ShapeDtypeStruct):
        return convert(value)
    if isinstance(example, Mapping):
        if not isinstance(value, Mapping) or set(value) != set(example):
            raise TypeError(f"expected a dictionary with the keys {list(example)}, as in the example")
        return OrderedDict((key, plain(member, value[key], convert)) for key, member in example.items())
    if pytree.tree_is_leaf(example):
        if type(value) is not type(example) or value != example:
            raise TypeError(f"only arrays may change between calls: the example was {example!r}, and this is {value!r}")
        return None
    members = [one if isinstance(one, list | tuple) else pytree.tree_leaves(one) for one in (example, value)]
    if len(members[0]) != len(members[1]):
        raise TypeError(f"expected {len(members[0])} values, as in the example, not {len(members[1])}")
    return tuple(plain(one, other, convert) for one, other in zip(*members))


def leaf_names(root: str, tree: Any) -> list[str]:
    paths = (jax.tree_util.keystr(path, simple=True, separator=".") for path, _ in jax.tree.leaves_with_path(tree))
    return [f"{root}.{path}" if path else root for path in paths]
