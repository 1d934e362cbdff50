"""DLPack for arrays on hloc, whose memory is the CPU's. JAX offers it only for the platforms that it knows."""

from __future__ import annotations

import functools
from typing import Any

import jax
import numpy as np
from jax._src import array, dlpack
from jax._src.lib import _jax, xla_client


@functools.cache
def cpu_device() -> Any:
    """Of a client of its own, since JAX_PLATFORMS need not name `cpu`. It only lends memory, and runs nothing."""
    return xla_client.make_cpu_client().devices()[0]


def install(platform: str, is_default: bool) -> None:
    """If hloc is the default platform, imported arrays land on it too."""
    export, place = array.ArrayImpl.__dlpack__, array.ArrayImpl.__dlpack_device__
    view = _jax.dlpack_managed_tensor_to_buffer

    def on_cpu(x: Any) -> Any:
        # Neither step copies: NumPy views hloc's buffer, which is aligned enough for XLA to view it in turn.
        return jax.device_put(np.asarray(x), cpu_device(), may_alias=True) if x.platform() == platform else x

    def export_any(self: Any, **options: Any) -> Any:
        if self.platform() == platform and options.get("dl_device") == place_any(self):
            del options["dl_device"]
        return export(on_cpu(self), **options)

    def place_any(self: Any) -> Any:
        return (dlpack.DLDeviceType.kDLCPU, 0) if self.platform() == platform else place(self)

    def view_or_copy(tensor: Any, device: Any, stream: Any, copy: bool | None, *rest: Any) -> Any:
        try:
            return view(tensor, device, stream, copy, *rest)
        except jax.errors.JaxRuntimeError:
            if device.platform != platform or copy is False:
                raise
        # hloc views only what is row-major and aligned.
        return jax.device_put(np.asarray(view(tensor, cpu_device(), stream, None, *rest)), device)

    array.ArrayImpl.__dlpack__, array.ArrayImpl.__dlpack_device__ = export_any, place_any
    _jax.dlpack_managed_tensor_to_buffer = view_or_copy
    if is_default:
        dlpack._DL_DEVICE_TO_PLATFORM[dlpack.DLDeviceType.kDLCPU] = platform
