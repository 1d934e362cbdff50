"""From a JAX function and example arguments to a module, to files, or to a callable."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import tools
from .library import Library, load
from .names import Named
from .sizes import Sizes, shape_flags
from .tools import Error

Argnums = int | Sequence[int]
FilePath = str | os.PathLike[str]

# The markers reach into JAX's representation of programs, where a change could lose a rule in silence.
OLDEST_JAX, NEWEST_JAX = (0, 10), (0, 12)

# How hloc takes each derivative, innermost first, by the names of `markers.Mode`.
MODES = {
    "grad": ("REVERSE",),
    "vjp": ("REVERSE",),
    "jvp": ("FORWARD",),
    "jacobian": ("EITHER",),
    "hessian": ("REVERSE", "FORWARD"),
    "hvp": ("REVERSE", "FORWARD"),
}


@dataclass(frozen=True)
class _Derivative:
    kind: str
    argnums: Argnums

    @staticmethod
    def of(keywords: dict[str, Argnums]) -> _Derivative | None:
        if unknown := keywords.keys() - MODES.keys():
            raise TypeError(f"unknown keyword {min(unknown)!r}; the derivatives are {', '.join(MODES)}")
        if len(keywords) > 1:
            raise TypeError(f"choose one of {' and '.join(keywords)}")
        return next((_Derivative(kind, argnums) for kind, argnums in keywords.items()), None)

    def select(self, arguments: Sequence[Any]) -> Any:
        """The chosen arguments, as `jax.grad` groups them."""
        if isinstance(self.argnums, int):
            return arguments[self.argnums]
        return tuple(arguments[index] for index in self.argnums)

    def leaves(self, arguments: Sequence[Any]) -> list[int]:
        import jax

        leaves, tree = jax.tree.flatten(tuple(arguments))
        return list(jax.tree.leaves(self.select(jax.tree.unflatten(tree, range(len(leaves))))))

    def flag(self, arguments: Sequence[Any]) -> str:
        return f"--{self.kind}={','.join(map(str, self.leaves(arguments)))}"


def _export(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    modes: Sequence[str],
    donate: Argnums,
    chosen: list[int] | None = None,
) -> Any:
    import jax

    if not OLDEST_JAX <= tuple(jax.__version_info__[:2]) <= NEWEST_JAX:
        first, last = (".".join(map(str, version)) for version in (OLDEST_JAX, NEWEST_JAX))
        raise Error(f"hloc keeps derivative rules under JAX {first} to {last}, and this is JAX {jax.__version__}")

    from . import exporting, markers

    marked = markers.marked(function, tuple(markers.Mode[mode] for mode in modes), chosen)
    # Every argument keeps its place in the C signature, used or not.
    jitted = jax.jit(marked, keep_unused=True, donate_argnums=donate)
    exported = exporting.export(jitted, arguments)
    return function.renamed(exported) if isinstance(function, Named) else exported


def export(function: Callable[..., Any], *arguments: Any, order: int = 2, donate: Argnums = ()) -> bytes:
    """The function as StableHLO bytecode for the `hloc` command, with its rules kept for derivatives up to `order`.

    The arguments are arrays or `jax.ShapeDtypeStruct`s, in any pytrees. The module takes their leaves, in order.
    """
    return bytes(_export(function, arguments, ("EITHER",) * order, donate).mlir_module_serialized)


def _build(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    derivative: _Derivative | None,
    donate: Argnums,
    flags: Sequence[str],
    sizes: Sizes | None,
) -> Any:
    if spelled := next((flag for flag in flags if re.match(rf"--({'|'.join(MODES)}|export)\b", flag)), None):
        raise TypeError(f"{spelled} in `flags` would lose JAX's derivative rules; use a keyword such as `grad=0`")
    modes, chosen = (MODES[derivative.kind], derivative.leaves(arguments)) if derivative else ((), None)
    exported = _export(function, arguments, modes, donate, chosen)
    flags = [*flags, derivative.flag(arguments)] if derivative else flags
    flags = [*flags, *shape_flags(exported.in_avals, sizes)] if sizes else flags
    tools.run(["compile", "-", *flags], exported.mlir_module_serialized)
    return exported


def output_flags(output: FilePath, **options: FilePath | None) -> list[str]:
    described = f"{os.fspath(output)}.json" if Path(output).suffix in (".so", ".dylib") else None
    options = {"output": output, "json": described, **options}
    return [f"--{key}={os.fspath(value)}" for key, value in options.items() if value is not None]


def build(
    function: Callable[..., Any],
    *arguments: Any,
    output: FilePath,
    header: FilePath | None = None,
    name: str | None = None,
    target: str | None = None,
    cpu: str | None = None,
    donate: Argnums = (),
    sparse: bool = False,
    sizes: Sizes | None = None,
    flags: Sequence[str] = (),
    **derivative: Argnums,
) -> None:
    """Writes what `hloc compile` would. A shared library also gets the description that `load` needs.

    One of `grad`, `vjp`, `jvp`, `jacobian`, `hessian` and `hvp` may name arguments, as `jax.grad`'s `argnums` does.
    With `sparse`, the blocks of a Jacobian or a Hessian hold only their nonzeros.
    `sizes` bounds each symbolic dimension by name: `{"batch": 64, "length": (2, 512)}`.
    `donate` names those that may share a buffer with a result. `flags` go to the command as they are.
    """
    chosen = output_flags(output, header=header, name=name, target=target, cpu=cpu)
    _build(function, arguments, _Derivative.of(derivative), donate, [*chosen, *flags, *["--sparse"] * sparse], sizes)


class Function:
    """A compiled function. It takes pytrees like its examples, then any seeds, and returns pytrees of NumPy arrays."""

    def __init__(
        self, library: Library, arguments: Sequence[Any], results: Any, derivative: _Derivative | None
    ) -> None:
        import jax

        self.library = library
        self._arguments = jax.tree.structure(tuple(arguments))
        self._count = len(arguments)
        if derivative is not None:
            chosen = derivative.select(arguments)
            floats = jax.tree.map(
                lambda one: 0 if jax.numpy.issubdtype(one.dtype, jax.numpy.inexact) else None, results
            )
            blocks = {"jacobian": floats, "hessian": chosen}.get(derivative.kind)
            results = {
                "grad": (results, chosen),
                "vjp": (results, chosen),
                "jvp": (results, floats),
                "hvp": (results, chosen, chosen),
            }.get(derivative.kind) or (results, jax.tree.map(lambda _: chosen, blocks))
        self._results = jax.tree.structure(results)

    def __call__(self, *arguments: Any) -> Any:
        import jax

        leaves, tree = jax.tree.flatten(arguments[: self._count])
        if tree != self._arguments:
            raise TypeError(f"the arguments must have the structure {self._arguments}, not {tree}")
        is_key = (jax.dtypes.issubdtype(getattr(leaf, "dtype", bool), jax.dtypes.prng_key) for leaf in leaves)
        leaves = [jax.random.key_data(leaf) if key else leaf for leaf, key in zip(leaves, is_key, strict=True)]
        return jax.tree.unflatten(self._results, self.library(*leaves, *jax.tree.leaves(arguments[self._count :])))


def compile(
    function: Callable[..., Any],
    *arguments: Any,
    threads: int | None = None,
    sparse: bool = False,
    sizes: Sizes | None = None,
    flags: Sequence[str] = (),
    **derivative: Argnums,
) -> Function:
    """Compiles for this machine and loads the result. The derivatives are those of `build`.

    With `sparse`, each block is a `scipy.sparse.csc_array`.
    """
    import jax

    chosen, flags = _Derivative.of(derivative), [*flags, *["--sparse"] * sparse]
    with tempfile.TemporaryDirectory(prefix="hloc-") as folder:
        path = Path(folder) / "function.so"
        exported = _build(function, arguments, chosen, (), [f"--output={path}", f"--json={path}.json", *flags], sizes)
        results = jax.tree.unflatten(exported.out_tree, exported.out_avals)
        return Function(load(path, threads=threads), arguments, results, chosen)
