#!/usr/bin/env bash
# Builds the pinned cargo-semver-checks into the tools' cache, once, and prints its path.
# conda-forge does not have it.
set -euo pipefail
version=0.51.0
root=${WEIR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/weir}/semver-checks-$version

# Optimising it takes longer than it would save on three small crates.
CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0 \
  cargo install --locked --debug --root "$root" "cargo-semver-checks@$version" >&2
echo "$root/bin/cargo-semver-checks"
