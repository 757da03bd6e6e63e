#!/usr/bin/env bash
# A rustdoc that writes the JSON which cargo-semver-checks reads. That output is unstable, and
# giving RUSTC_BOOTSTRAP to Cargo itself would rebuild the dependencies.
RUSTC_BOOTSTRAP=1 exec rustdoc "$@" -Z unstable-options --output-format json \
  --document-private-items --document-hidden-items --cap-lints allow
