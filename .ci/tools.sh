#!/usr/bin/env bash
# Source this to install what the full checks need, and to put it on PATH. It does so only once.
tools=${HOOKCAGE_TOOLS:-$HOME/.cache/hookcage-ci}
mkdir -p "$tools"
ci=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

# The committed components were built with exactly this compiler.
export GUEST_RUST=$tools/guest-rust
if [ ! -x "$GUEST_RUST/bin/cargo" ]; then
  micromamba create -y -q -p "$GUEST_RUST" -c conda-forge rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0
fi

if [ ! -x "$tools/oras/bin/oras" ]; then
  micromamba create -y -q -p "$tools/oras" -c conda-forge oras=1.2.3
fi

if [ ! -x "$tools/deny/bin/cargo-deny" ]; then
  micromamba create -y -q -p "$tools/deny" -c conda-forge cargo-deny=0.19.0
fi

if ! type -P docker-registry minisign time >/dev/null; then
  as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq docker-registry minisign time >&2
fi

if ! cmp -s "$ci/requirements.txt" "$tools/python/requirements.txt"; then
  python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install -q -r "$ci/requirements.txt"
  cp "$ci/requirements.txt" "$tools/python/"
fi

# Installs the packages of a package.json into a folder.
install_packages() {
  cmp -s "$1" "$2/installed.json" && return
  mkdir -p "$2"
  cp "$1" "$2/package.json"
  npm install --prefix "$2" --no-package-lock --no-audit --no-fund --loglevel error >&2 &&
    cp "$1" "$2/installed.json"
}
install_packages "$ci/package.json" "$tools/node"
install_packages "$ci/../tests/clients/package.json" "$tools/clients"
# The agents stay off PATH, because `doctor` reports on each agent that it finds there.
export CLIENT_PACKAGES=$tools/clients/node_modules
export NODE_TOOLS=$tools/node/node_modules
export PATH=$tools/python/bin:$NODE_TOOLS/.bin:$tools/oras/bin:$tools/deny/bin:$PATH
