apiVersion: v1
kind: ConfigMap
metadata: {name: addon}
data: {enabled: "true"}
