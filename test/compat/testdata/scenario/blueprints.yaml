apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: database}
stringData: {password: first-password}
---
apiVersion: tideway.dev/v1alpha1
kind: Blueprint
metadata: {namespace: shop, name: platform}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  serviceAccountName: deployer
  sources:
  - {name: platform, url: "http://sources.test/fleet.git", ref: {tag: v1}, secretRef: {name: git}, interval: 1h}
  configMaps:
    facts: {region: "${cluster.labels.region}"}
    old-facts: {rack: "7"}
  secrets: [{name: database}]
  kustomizations:
  - {name: base, source: platform, path: base, targetNamespace: shop, destroy: false, substituteFrom: [{kind: ConfigMap, name: facts}]}
  - {name: web, source: platform, path: web, targetNamespace: shop, dependsOn: [base], wait: false}
  interval: 1s
  deletionPolicy: Delete
---
# The recording leaves this Blueprint with an upgrade that waits for approval.
apiVersion: tideway.dev/v1alpha1
kind: Blueprint
metadata: {namespace: shop, name: addons}
spec:
  clusterProviderRef: {name: east}
  serviceAccountName: deployer
  sources:
  - {name: addons, url: "http://sources.test/fleet.git", ref: {tag: v1}, secretRef: {name: git}, interval: 1h}
  configMaps:
    addon-facts: {rack: "8"}
  kustomizations:
  - {name: addon, source: addons, path: addon, targetNamespace: shop}
