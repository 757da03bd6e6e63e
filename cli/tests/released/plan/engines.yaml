# No stage has `deliver`, so there are no sidecars. Each app reads its own engine's settings from
# its stage's ConfigMap. See them with: weir render examples/engines.yaml
apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata:
  name: telemetry
spec:
  messageTimeout: 1m
  stages:
  - name: parse
    formats: [Storm]
    queues:
    - topic: firewall
      batch: {size: 200, timeout: 5s}
    - topic: dns
  - name: score
    upstream: [parse]
    formats: [Spark]
    queues:
    - topic: parsed
    rate: {maxPerPartition: 5000, interval: 2s}
  - name: archive
    upstream: [parse]
    formats: [Consumer]
    queues:
    - topic: parsed
      batch: {size: 1000}
