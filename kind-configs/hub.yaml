kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: hub
nodes:
- role: control-plane
