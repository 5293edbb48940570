apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: outlet-values}
stringData: {values.yaml: "password: correct-horse"}
---
apiVersion: tideway.dev/v1alpha1
kind: ModuleRelease
metadata: {namespace: shop, name: outlet}
spec:
  clusterProviderRef: {name: east}
  serviceAccountName: deployer
  module: {url: "oci://registry.test/app", version: 1.x, insecure: true}
  valuesFrom: [{kind: Secret, name: outlet-values}]
  values: {image: "outlet:1"}
---
apiVersion: tideway.dev/v1alpha1
kind: BundleRelease
metadata: {namespace: shop, name: stores}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  serviceAccountName: deployer
  modules:
  - name: store
    module: {url: "oci://registry.test/app", version: 1.x, insecure: true}
    values: {color: "${cluster.labels.region}"}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {namespace: shop, name: releases}
spec: {url: "http://sources.test/fleet.git", ref: {tag: v1}, secretRef: {name: git}, interval: 1h}
---
apiVersion: tideway.dev/v1alpha1
kind: Release
metadata: {namespace: shop, name: kiosk}
spec:
  clusterProviderRef: {name: east}
  serviceAccountName: deployer
  sourceRef: {kind: GitRepository, name: releases}
  path: module
---
apiVersion: tideway.dev/v1alpha1
kind: Release
metadata: {namespace: shop, name: declarations}
spec:
  clusterProviderRef: {name: east}
  serviceAccountName: deployer
  sourceRef: {kind: GitRepository, name: releases}
  path: declarations
