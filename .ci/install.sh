#!/usr/bin/env bash
# Installs from the packaged crate and from a git URL, deletes that source, and tests what was installed.
# Arguments go to `cargo install`; CI gives --debug, which takes minutes less.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# In our own target folder, cargo would take the checkout's build for the packaged crate's.
install() { cargo install --locked --target-dir "$scratch/target" "$@"; }

cargo package --locked --no-verify --allow-dirty --target-dir "$scratch/source"
tar -xzf "$scratch"/source/package/hookcage-*.crate -C "$scratch/source"
install --root "$scratch/crate" --path "$scratch"/source/hookcage-*/ "$@"
git clone --quiet . "$scratch/source/clone"
install --root "$scratch/git" --git "file://$scratch/source/clone" hookcage "$@"
rm -rf "$scratch/source" "$scratch/target"

for root in crate git; do
  HOOKCAGE_TEST_BINARY=$scratch/$root/bin/hookcage cargo test --test e2e -- \
    the_demo_shows a_scaffold_carries every_bundled_hook each_guard_passes
done
