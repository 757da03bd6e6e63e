#!/usr/bin/env bash
# Runs an Apache Kafka of three brokers on loopback, until its standard input closes. Then it
# removes DIR. Each line of input is "start N", "stop N" or "kill N"; broker 1 is the controller.
#
#   three.sh DIR CONTROLLER_PORT PORT PORT PORT SECURE_PORT SECURE_PORT SECURE_PORT
#
# Broker N is in the rack zone-N, and DIR/N.pid has its process. The secure ports have TLS, whose
# certificate is DIR/ca.crt, and want a SCRAM login of alice with alice-password every three seconds.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
dir=$1 controller_port=$2
ports=("${@:2}")
pids=()
trap '{ kill -KILL "${pids[@]}" || true; wait; } 2>/dev/null; rm -rf "$dir"' EXIT

start() {
  "$here/broker.sh" "$dir/$1" "${ports[$1]}" "$controller_port" </dev/null &>>"$dir/$1.log" &
  pids[$1]=$!
  echo $! >"$dir/$1.pid"
}

end() {
  kill -s "$1" "${pids[$2]}"
  wait "${pids[$2]}" 2>/dev/null || true
  unset "pids[$2]"
  rm "$dir/$2.pid"
}

mkdir -p "$dir"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -subj /CN=broker \
  -addext subjectAltName=IP:127.0.0.1 -keyout "$dir/broker.key" -out "$dir/ca.crt" 2>/dev/null
cat "$dir/broker.key" "$dir/ca.crt" >"$dir/broker.pem"

for id in 1 2 3; do
  mkdir -p "$dir/$id"
  listeners=PLAINTEXT://127.0.0.1:${ports[id]},SASL_SSL://127.0.0.1:${ports[id + 3]}
  cat >"$dir/$id/overrides.properties" <<END
node.id=$id
broker.rack=zone-$id
replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector
num.network.threads=1
auto.leader.rebalance.enable=false
listeners=$listeners$( ((id > 1)) || echo ",CONTROLLER://127.0.0.1:$controller_port")
advertised.listeners=$listeners
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location=$dir/broker.pem
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.connections.max.reauth.ms=3000
END
  if ((id == 1)); then
    echo '--add-scram=SCRAM-SHA-512=[name=alice,password=alice-password]' >"$dir/$id/format.args"
  else
    echo process.roles=broker >>"$dir/$id/overrides.properties"
  fi
  start $id
done

while read -r command id; do
  case $command in
    start) start "$id" ;;
    stop) end TERM "$id" ;;
    kill) end KILL "$id" ;;
  esac
done
