#!/usr/bin/env bash
# Starts a hub and two spokes in kind, installs the hub from this checkout, and joins the spokes.
set -euo pipefail
cd "$(dirname "$0")/.."

for cluster in hub east west; do
	kind get clusters | grep -x "$cluster" >/dev/null || kind create cluster --config "kind-configs/$cluster.yaml"
done
tag=dev-$(date +%s)
docker build --tag "tideway:$tag" .
kind load docker-image --name hub "tideway:$tag"
helm upgrade --install tideway charts/tideway-hub --kube-context kind-hub --namespace tideway-system --create-namespace --wait \
	--set "image.tag=$tag" "$@"

# The kind nodes share a Docker network. In it, each API server is reachable as NAME-control-plane, a name that its certificate
# includes.
for cluster in east west; do
	bin/tideway join "$cluster" --context kind-hub --spoke-context "kind-$cluster" --server "https://$cluster-control-plane:6443"
done
