"""A model's parameters and buffers, under the names of its `state_dict`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from torch import Tensor

from ..tools import Error

Train = bool | str | Sequence[str]


class Weights:
    def __init__(self, parameters: Iterable[tuple[str, Tensor]], buffers: Iterable[tuple[str, Tensor]]) -> None:
        """A tied tensor may come under several names. The first is its own."""
        self.parameters: dict[str, Tensor] = {}
        self.buffers: dict[str, Tensor] = {}
        self.own_name: dict[str, str] = {}
        first: dict[object, str] = {}
        for kept, tensors in ((self.parameters, parameters), (self.buffers, buffers)):
            for name, tensor in tensors:
                # Tensors that were tied are only views of one storage once they have been saved and loaded.
                place = (tensor.data_ptr() or id(tensor), tensor.shape, tensor.stride(), tensor.dtype)
                self.own_name[name] = first.setdefault(place, name)
                if self.own_name[name] == name:
                    kept[name] = tensor

    def trained(self, train: Train) -> list[str]:
        """The parameters under these names that require a gradient, in the model's order."""
        chosen: set[str] = set()
        for wanted in [""] if train is True else [train] if isinstance(train, str) else train or []:
            under = {own for name, own in self.own_name.items() if not wanted or f"{name}.".startswith(f"{wanted}.")}
            label = f"`{wanted}`" if wanted else "the model"
            if wanted and not under:
                roots = dict.fromkeys(name.split(".")[0] for name in self.parameters)
                raise Error(f"no parameter is named {label}; there are {', '.join(roots) or 'none'}")
            if not under & self.parameters.keys():
                raise Error(f"{label} has no parameters to train" + (", only buffers" if under else ""))
            moving = {name for name in under & self.parameters.keys() if self.parameters[name].requires_grad}
            if not moving:
                raise Error(f"{label} cannot be trained: requires_grad is False for each of its parameters")
            chosen |= moving
        return [name for name in self.parameters if name in chosen]
