#!/usr/bin/env bash
# Runs a command with etcd, kube-apiserver and Apache Kafka on loopback, then removes them.
#
#   with-services.sh COMMAND [ARG...]
#
# The command gets kubectl on its PATH, WEIR_TOOLS, WEIR_TEST_KUBECONFIG, WEIR_TEST_KAFKA
# and WEIR_TEST_KAFKA_PID.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
WEIR_TOOLS=$("$here/tools.sh")
export WEIR_TOOLS PATH=$WEIR_TOOLS/bin:$PATH

dir=$(mktemp -d)
# shellcheck source=scripts/services.sh
source "$here/services.sh"
clean_up() {
  # Their data is about to be deleted, so there is nothing for them to shut down gracefully.
  for pid in "${pids[@]}"; do kill -KILL "$pid" || true; wait "$pid" || true; done 2>/dev/null
  rm -rf "$dir"
}
trap clean_up EXIT

read -r etcd_port etcd_peer_port api_port kafka_port controller_port < <(python -c '
import socket
held = [socket.create_server(("127.0.0.1", 0)) for _ in range(5)]
print(*(each.getsockname()[1] for each in held))')

start_kafka 127.0.0.1 "$kafka_port" "$controller_port"
start_etcd "$dir/etcd" "$etcd_port" "$etcd_peer_port"
start_api_server 127.0.0.1 "$api_port" --endpoint-reconciler-type none
await kube-apiserver kubectl get --raw /readyz
await kafka listens 127.0.0.1 "$kafka_port"

"$@"
