apiVersion: v2
name: tideway-agent
description: Lets a Tideway hub reach a cluster that it cannot dial
version: 0.0.0-dev
appVersion: dev
