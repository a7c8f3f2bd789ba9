#!/usr/bin/env bash
# Fuzzes one of the host's parsers: fuzz/run.sh TARGET SECONDS. Needs `cargo install cargo-fuzz`.
# Put each input that it finds in tests/parsers/TARGET, where `cargo test` replays it.
set -euo pipefail
cd "$(dirname "$0")/.."
[ -e fuzz/Cargo.lock ] || cp Cargo.lock fuzz/
mkdir -p "fuzz/corpus/$1"
# The parsers are safe Rust, so no sanitizer is needed, and so no nightly compiler.
cargo fuzz run --sanitizer none "$1" "fuzz/corpus/$1" "tests/parsers/$1" -- \
  -max_total_time="$2" -max_len=4096 -timeout=10 -print_final_stats=1
