#!/usr/bin/env bash
# Fuzzes each target in turn: fuzz/run.sh [SECONDS_EACH] [TARGET...]
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-600}
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || targets=(csv json spellings)
command -v cargo-fuzz >/dev/null || cargo install --locked cargo-fuzz

for target in "${targets[@]}"; do
    mkdir -p "fuzz/corpus/$target"
    for sample in tests/cases/"$target"-*/input*; do
        [ -f "$sample" ] && { printf '\3'; head -c 400 "$sample"; } >"fuzz/corpus/$target/$(basename "$(dirname "$sample")")"
    done
    # The parsers index with checks, so overflow checks are worth more than a sanitizer, and work on stable Rust.
    cargo fuzz run --sanitizer none --debug-assertions "$target" -- -max_total_time="$seconds" -max_len=1024 -timeout=10
done
