package templates

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

#Values: {
	image: {repository: string, tag: string}
	replicas: int & >=0 & <=20
	// The region that the shop's page displays.
	region?: string
	prices: [string]: =~"^[0-9]+\\.[0-9]{2}$"
}

#Shop: {
	config:      #Values
	N=name:      string
	S=namespace: string
	version:     string

	_selector: "app.kubernetes.io/name": N
	_metadata: {
		name:      N
		namespace: S
		labels: {_selector, "app.kubernetes.io/version": version}
	}

	prices: {
		apiVersion: "v1"
		kind:       "ConfigMap"
		metadata:   _metadata
		data:       config.prices
	}

	deployment: {
		apiVersion: "apps/v1"
		kind:       "Deployment"
		metadata:   _metadata
		spec: {
			replicas: config.replicas
			selector: matchLabels: _selector
			template: metadata: labels: _selector
			// This hash changes with the prices, so that new prices restart the Pods.
			template: metadata: annotations: prices: hex.Encode(sha256.Sum256(json.Marshal(config.prices)))
			template: spec: containers: [{
				name:  "web"
				image: "\(config.image.repository):\(config.image.tag)"
				envFrom: [{configMapRef: name: N}]
				if config.region != _|_ {
					env: [{name: "REGION", value: config.region}]
				}
				ports: [{name: "http", containerPort: 8080}]
			}]
		}
	}

	service: {
		apiVersion: "v1"
		kind:       "Service"
		metadata:   _metadata
		spec: selector: _selector
		spec: ports: [{name: "http", port: 80, targetPort: "http"}]
	}
}
