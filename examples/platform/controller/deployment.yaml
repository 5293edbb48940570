# This Deployment stands in for a controller that creates a cloud load balancer for each Gateway, and deletes the load balancer
# with the Gateway.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller
  namespace: ingress
spec:
  selector:
    matchLabels: {app: controller}
  template:
    metadata:
      labels: {app: controller}
    spec:
      containers:
      - name: controller
        image: busybox:1.37
        command: [sleep, infinity]
        envFrom:
        - secretRef: {name: cloud}
