#!/usr/bin/env bash
# Fuzzes our parsers, each for so long: fuzz/run.sh SECONDS [TARGET…]. Needs `cargo install cargo-fuzz`.
# Put each input that it finds in tests/parsers/TARGET, where `cargo test` replays it.
set -euo pipefail
cd "$(dirname "$0")/.."
[ -e fuzz/Cargo.lock ] || cp Cargo.lock fuzz/
seconds=$1
shift
if [ $# = 0 ]; then
  # shellcheck disable=SC2046 # One word for each target.
  set -- $(cargo fuzz list)
fi
for target in "$@"; do
  mkdir -p "fuzz/corpus/$target"
  # The parsers are safe Rust, so no sanitizer is needed, and so no nightly compiler.
  cargo fuzz run --sanitizer none --codegen-units 16 "$target" "fuzz/corpus/$target" "tests/parsers/$target" -- \
    -max_total_time="$seconds" -max_len=4096 -timeout=10 -print_final_stats=1
done
