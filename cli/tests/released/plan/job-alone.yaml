# Delivers the last day of the Pipeline in orders.yaml again, behind its live records.
apiVersion: weir.dev/v1alpha1
kind: PipelineJob
metadata:
  name: reindex
spec:
  pipeline: orders
  stage: index
  deployment: indexer
  range: {from: -24h}
  clients: 2
  # Keeps it moving however busy the live stage is.
  minShare: 10
  requires:
  - {service: postgres, minReady: 2}
  activeDeadline: 6h
  snapshots: {every: 1m}
  afterwards: {command: [/app/compact]}
