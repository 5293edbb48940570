apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  {{- include "labels" . }}
