"""Runs Enzyme pipelines for hloc, in a process of its own because Enzyme can abort.

Arguments: the path of enzyme_call.so, the pass pipeline, and the seconds that one request may take.
A request is a line with a byte count, then that much MLIR. The reply is all that the pipeline printed,
a NUL, then `+` or `-` for success or failure.
"""

import importlib.util
import os
import resource
import signal
import sys


def serve(library: str, pipeline: str, seconds: int) -> None:
    spec = importlib.util.spec_from_file_location("enzyme_call", library)
    if spec is None or spec.loader is None:
        raise ImportError(f"{library} is not a Python extension")
    enzyme = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(enzyme)
    while size := sys.stdin.buffer.readline():
        text = sys.stdin.buffer.read(int(size)).decode()
        # Ends this process if Enzyme hangs, even when hloc is no longer there to do so.
        signal.alarm(seconds)
        enzyme.run_pass_pipeline([], text, pipeline)
        signal.alarm(0)
        os.write(1, b"\0+")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        serve(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    except Exception as error:
        os.write(1, f"{error}\0-".encode(errors="replace"))
    # The extension crashes while Python 3.12 shuts down.
    os._exit(0)
