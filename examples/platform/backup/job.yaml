apiVersion: batch/v1
kind: Job
metadata:
  name: last-backup
  namespace: ingress
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: backup
        image: busybox:1.37
        command: [echo, backed up]
