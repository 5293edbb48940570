namespace: shop
commonLabels:
  team: shop
resources:
- web.yaml
configMapGenerator:
- name: settings
  literals:
  - MODE=fast
patches:
- path: pin.yaml
- target: {kind: Deployment}
  patch: |-
    - op: add
      path: /spec/minReadySeconds
      value: 5
