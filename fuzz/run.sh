#!/bin/sh
# Usage: fuzz/run.sh text|bytecode|arrays|executable SECONDS [libFuzzer's options]
# Seeds the target's corpus from the tests, then fuzzes it under AddressSanitizer, which also reports leaks.
# $HLOC is the command that makes the seed executable.
set -eu
cd "$(dirname "$0")/.."
target=$1 seconds=$2
shift 2
corpus=fuzz/corpus/$target
features=hloc
case $target in text | bytecode) features= ;; esac
mkdir -p "$corpus" fuzz/artifacts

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

# MLIR comes prebuilt: the sanitizer sees its allocations and its calls of the C library, but not its own loads.
coverage="-Cpasses=sancov-module"
for option in level=4 inline-8bit-counters pc-table trace-compares; do
    coverage="$coverage -Cllvm-args=-sanitizer-coverage-$option"
done
# Stable Rust ships the sanitizer's runtime, but takes its flag only with RUSTC_BOOTSTRAP.
export RUSTC_BOOTSTRAP=1 RUSTFLAGS="-Zsanitizer=address $coverage"
# The sanitizer would otherwise hold back 256 MB of freed memory.
export ASAN_OPTIONS="quarantine_size_mb=32:${ASAN_OPTIONS:-}"
# With a target named, build scripts are left without these flags. Leaks are looked for once, at the end: a context
# outlives its input, so libFuzzer would look after every one.
exec cargo run --manifest-path fuzz/Cargo.toml --target "$(rustc --print host-tuple)" \
    --no-default-features --features "$features" --bin "$target" -- \
    -max_total_time="$seconds" -timeout=10 -rss_limit_mb=1024 -detect_leaks=0 \
    -artifact_prefix=fuzz/artifacts/ "$@" "$corpus"
