apiVersion: tideway.dev/v1alpha1
kind: GitProvider
metadata: {namespace: shop, name: mirror}
spec:
  url: http://mirror.test/fleet.git
  secretRef: {name: git}
  allowedBranches: [main]
  push: {commitWindow: 0s, maxPerMinute: 6000}
  commit:
    signing: {secretRef: {name: signing}, generateWhenMissing: true}
---
apiVersion: tideway.dev/v1alpha1
kind: WatchRule
metadata: {namespace: shop, name: east}
spec:
  targetRef: {name: east}
  rules:
  - resources: [configmaps, secrets, deployments, gitrepositories]
---
apiVersion: tideway.dev/v1alpha1
kind: GitTarget
metadata: {namespace: shop, name: east}
spec:
  providerRef: {name: mirror}
  clusterProviderRef: {name: east}
  branch: main
  path: east
  encryption:
    provider: sops
    secretRef: {name: age}
    age: {recipients: {generateWhenMissing: true}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: example.com/disks
---
apiVersion: tideway.dev/v1alpha1
kind: FleetTarget
metadata: {namespace: shop, name: staging}
spec:
  clusterSelector: {matchLabels: {env: staging}}
  template: {providerRef: {name: mirror}, branch: main, path: "{cluster}"}
  rules:
  - resources: [configmaps]
  clusterRules:
  - resources: [storageclasses]
