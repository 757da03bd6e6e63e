#!/usr/bin/env bash
# Checks today's code against the last release.
#
#   check-upgrade.sh [PART...]
#
#   sidecars  The released sidecar beside today's, on one group and one ledger
#   tests     The release's flow/tests and policy/tests, unchanged, against today's crates
#   api       That the crates still export all that they did
#   build     No check: it only builds the released sidecar, as upgrade/weir-sidecar in the target folder
set -euo pipefail
cd "$(dirname "$0")/.."

release=6238abf
everything=(--locked --workspace --all-features)
target=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}")
# The release as it is, and today's tree with the release's tests.
released=$target/upgrade/$release
mixed=$target/upgrade/mixed

# unpack TREE: replaces its sources with the archive on the standard input.
unpack() {
  rm -rf "$1/source"
  mkdir -p "$1/source"
  tar --extract --directory "$1/source"
  printf '#!/bin/sh\nexec "$@"\n' >"$1/rustc-wrapper"
  chmod +x "$1/rustc-wrapper"
}

# cargo_in TREE ARG...
#
# All trees share today's build folder, so dependencies compile once. Their own crates have the same
# names and versions, and would overwrite each other there. But Cargo hashes the path of a
# workspace's rustc wrapper into those files' names, so each tree has a wrapper that does nothing.
cargo_in() (
  export CARGO_BUILD_BUILD_DIR=$target CARGO_TARGET_DIR=$1/target
  export RUSTC_WORKSPACE_WRAPPER=$1/rustc-wrapper CARGO_INCREMENTAL=0
  cd "$1/source"
  cargo "${@:2}"
)

build_sidecar() {
  cargo_in "$released" build "${everything[@]}" --profile test --bin weir-sidecar
  ln --symbolic --force "$released/target/debug/weir-sidecar" "$target/upgrade/weir-sidecar"
}

check_sidecars() {
  build_sidecar
  cargo build "${everything[@]}" --profile test --bin weir-sidecar --test upgrade
  WEIR_RELEASED_SIDECAR=$target/upgrade/weir-sidecar \
    scripts/with-services.sh cargo test "${everything[@]}" --test upgrade -- --test-threads 4
}

# A test that pins a fault since mended, or reads Debug output, may get a --skip here, with its reason.
check_tests() {
  local skips=(
    # It expects a claim every 250 ms, which made the ledger too costly.
    --skip an_extension_ends_with_the_lifetime_of_the_last_confirmed_claim
  )
  cargo_in "$mixed" test "${everything[@]}" --no-fail-fast --test engine --test planning -- "${skips[@]}"
}

# Left to itself, cargo-semver-checks would compile all dependencies anew for each crate and tree.
check_api() {
  local checker tree crate status=0
  checker=$(scripts/semver-checks.sh)
  for tree in "$released" "$mixed"; do
    RUSTDOC=$PWD/scripts/rustdoc-json.sh cargo_in "$tree" doc "${everything[@]}" --lib --no-deps
  done
  for crate in weir_policy weir_flow weir_sidecar; do
    echo "The API of $crate:" >&2
    "$checker" semver-checks --release-type minor \
      --baseline-rustdoc "$released/target/doc/$crate.json" \
      --current-rustdoc "$mixed/target/doc/$crate.json" || status=$?
  done
  return "$status"
}

# Both archives keep the files' times, so Cargo rebuilds only what has changed.
git archive "$release" | unpack "$released"
git ls-files -z --cached --others --exclude-standard -- ':!flow/tests' ':!policy/tests' |
  tar --create --null --ignore-failed-read --files-from - | unpack "$mixed"
git archive "$release" flow/tests policy/tests | tar --extract --directory "$mixed/source"

(($#)) || set -- sidecars tests api
for part in "$@"; do
  case $part in
    sidecars) check_sidecars ;;
    tests) check_tests ;;
    api) check_api ;;
    build) build_sidecar ;;
    *)
      echo "There is no part \"$part\". Choose among sidecars, tests, api and build." >&2
      exit 2
      ;;
  esac
done
