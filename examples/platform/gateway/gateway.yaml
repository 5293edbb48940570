apiVersion: example.com/v1
kind: Gateway
metadata:
  name: public
  namespace: ingress
spec:
  hostname: ${cluster}.example.com
