apiVersion: v2
name: tideway-hub
description: The hub of a Kubernetes fleet, which mirrors its clusters into Git
version: 0.0.0-dev
appVersion: dev
kubeVersion: ">=1.31.0-0"
