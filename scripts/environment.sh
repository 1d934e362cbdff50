# shellcheck shell=bash
# Where scripts/setup puts things. The other scripts source this from the repository's root.

export HLOC_HOME=${HLOC_HOME:-${XDG_DATA_HOME:-$HOME/.local/share}/hloc}
test_tools=$HLOC_HOME/test-tools
local_cargo_config=.cargo/conda.toml

llvm_prefix=/usr/lib/llvm-22
if [ -f $local_cargo_config ]; then llvm_prefix=$HLOC_HOME/llvm-22; fi
llvm_prefix=${MLIR_SYS_220_PREFIX:-$llvm_prefix}

export PATH=$test_tools/bin:$PATH:$HOME/.cargo/bin:$llvm_prefix/bin:$llvm_prefix/libexec/llvm
