apiVersion: tideway.dev/v1alpha1
kind: ClusterProvider
metadata:
  name: $CLUSTER
spec:
  kubeConfig:
    secretRef:
      name: $CLUSTER
  allowedNamespaces:
    names: [shop]
  delivery:
    allowedNamespaces:
      names: [shop]
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: Secret
metadata:
  name: git
  namespace: shop
stringData:
  password: $PASSWORD
---
apiVersion: tideway.dev/v1alpha1
kind: GitProvider
metadata:
  name: fleet
  namespace: shop
spec:
  url: $URL
  secretRef:
    name: git
  allowedBranches: [main]
  push:
    commitWindow: 1s
    maxPerMinute: 60
---
apiVersion: tideway.dev/v1alpha1
kind: WatchRule
metadata:
  name: $CLUSTER
  namespace: shop
spec:
  targetRef:
    name: $CLUSTER
  rules:
  - resources: [configmaps, deployments, services, serviceaccounts, rolebindings]
---
apiVersion: tideway.dev/v1alpha1
kind: GitTarget
metadata:
  name: $CLUSTER
  namespace: shop
spec:
  providerRef:
    name: fleet
  clusterProviderRef:
    name: $CLUSTER
  branch: main
  path: $CLUSTER
