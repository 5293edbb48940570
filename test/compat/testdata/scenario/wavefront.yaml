apiVersion: v1
kind: Secret
metadata: {namespace: tideway-system, name: git}
stringData: {username: robot, password: throwaway}
---
apiVersion: tideway.dev/v1alpha1
kind: Wavefront
metadata: {name: apps}
spec:
  kustomizationSelector: {matchLabels: {rollout: "true"}}
  mode: Enforce
  poll:
    interval: 1s
    credentials: [{urlPrefix: "http://sources.test/fleet.git", secretRef: {name: git}}]
  waves:
  - {name: staging, clusterSelector: {matchLabels: {env: staging}}}
  - {name: prod, clusterSelector: {matchLabels: {env: prod}}, requireApproval: true}
