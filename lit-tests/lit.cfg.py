"""Configuration for lit. Run the tests with `lit lit-tests`; $HLOC names the binary to test."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lit.formats

if TYPE_CHECKING:
    config: Any = None
    lit_config: Any = None

root = Path(__file__).resolve().parent.parent
built = [root / "target" / profile / "hloc" for profile in ("release", "debug")]
candidates = [Path(os.environ["HLOC"]).absolute()] if "HLOC" in os.environ else built
hloc = next((path for path in candidates if path.exists()), None)
if hloc is None:
    lit_config.fatal(f"{candidates[0]} does not exist: run `cargo build --release`, or set HLOC")
    sys.exit(2)

config.name = "hloc"
config.test_format = lit.formats.ShTest(execute_external=False)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(root / "lit-tests")
config.test_exec_root = str(root / "target" / "lit")

llvm = Path(os.environ.get("LLVM_SYS_221_PREFIX", "/usr/lib/llvm-22")) / "bin"
config.environment["PATH"] = os.pathsep.join([str(hloc.parent), str(llvm), os.environ["PATH"]])
for name, value in os.environ.items():
    if name.startswith(("HLOC", "XDG_")) or name == "HOME":
        config.environment[name] = value
config.substitutions.append(("%python", sys.executable))
config.substitutions.append(("%hloc", str(hloc)))
config.substitutions.append(("%root", str(root)))
