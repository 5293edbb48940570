apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
resources:
  - ../base
images:
  - name: example.com/web
    newTag: "1.0" # released on Monday
replicas:
  - name: web
    count: 3
