# The policy for the clusters, and a cluster that is discovered. Nobody approves that one, so it is never dialled.
apiVersion: tideway.dev/v1alpha1
kind: ClusterPolicy
metadata: {name: shop}
spec:
  clusterSelector: {}
  grants:
  - {namespaces: {names: [shop]}, sourceNamespaces: {names: [shop]}, secrets: true, clusterScoped: true}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  namespace: shop
  name: found
  labels: {region: ap}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: found-kubeconfig}
stringData:
  value: |
    apiVersion: v1
    kind: Config
    clusters: [{name: found, cluster: {server: "https://found.test"}}]
    users: [{name: found, user: {token: throwaway}}]
    contexts: [{name: found, context: {cluster: found, user: found}}]
