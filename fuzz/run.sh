#!/bin/sh
# Usage: fuzz/run.sh text|bytecode|arrays|executable SECONDS [options of `cargo fuzz run`]
# Seeds the target's corpus from the tests, then fuzzes it. $HLOC is the command that makes the seed executable.
set -eu
cd "$(dirname "$0")/.."
target=$1 seconds=$2
shift 2
corpus=fuzz/corpus/$target
mkdir -p "$corpus"

case $target in
text)
    find lit-tests -name '*.mlir' -exec cat {} + | awk -v corpus="$corpus" '
        /^\/\/ -----|^\/\/ RUN/ { close(file); file = corpus "/seed" ++count }
        !/^ *\/\// && file { print > file }'
    ;;
bytecode)
    find tests lit-tests \( -name '*.mlirbc' -o -name '*.exported' \) -exec cp {} "$corpus" \;
    ;;
arrays)
    (cd "$corpus" && python3 -c '
import numpy as np
x = np.arange(6.0).reshape(2, 3)
np.save("plain", x)
np.save("turned", np.asfortranarray(x.astype(">c8")))
np.savez("stored", x, x > 1)
np.savez_compressed("deflated", x, np.int8(1))')
    ;;
executable)
    echo 'func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> { return %x : tensor<2xf32> }' |
        "${HLOC:-target/release/hloc}" compile - -o "$corpus/seed.pjrt"
    ;;
esac

# MLIR comes prebuilt, without a sanitizer; none also lets this run on stable Rust.
exec cargo fuzz run --sanitizer none "$@" "$target" -- -max_total_time="$seconds" -timeout=10 -rss_limit_mb=2048
