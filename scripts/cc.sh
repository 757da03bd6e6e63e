#!/bin/sh
# The C compiler, unless CC names another. The builds of OpenSSL and librdkafka optimise whatever
# Cargo's profile says, which would be most of the wait for a first debug build.
if [ "${OPT_LEVEL-}" = 0 ]; then
  exec cc "$@" -O0 -g0
fi
exec cc "$@"
