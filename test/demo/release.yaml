apiVersion: tideway.dev/v1alpha1
kind: BundleRelease
metadata:
  name: stores
  namespace: shop
spec:
  clusterSelector: {}
  maxConcurrent: 1
  serviceAccountName: deployer
  modules:
  - name: outlet
    module: {url: $URL, version: 1.x, insecure: true}
    values: {region: "${cluster.name}"}
