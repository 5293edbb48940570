kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: west
nodes:
- role: control-plane
