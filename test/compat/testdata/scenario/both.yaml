# What people have put on both clusters. A Wavefront pins the GitRepository.
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: git}
stringData: {username: robot, password: throwaway}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: shop, name: prices}
data: {value: "3.50"}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  namespace: shop
  name: apps
  labels: {tideway.dev/pinned: "true"}
spec: {url: "http://sources.test/fleet.git", ref: {branch: main}, secretRef: {name: git}, interval: 1h}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  namespace: shop
  name: apps
  labels: {rollout: "true"}
spec: {sourceRef: {kind: GitRepository, name: apps}, path: apps, targetNamespace: shop, prune: true, interval: 1h}
