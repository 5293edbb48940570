# It stands for a controller that makes a cloud load balancer for each Gateway, and removes it again.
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
