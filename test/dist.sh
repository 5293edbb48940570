#!/usr/bin/env bash
# Outside the checkout, the binary in dist/ and one installed from a clone each join and mirror a cluster.
set -euo pipefail
cd "$(dirname "$0")/.."

elsewhere=$(mktemp -d)
trap 'rm -rf "$elsewhere"' EXIT
(cd dist && sha256sum --check --quiet checksums.txt)
cp dist/tideway-"$(go env GOOS)-$(go env GOARCH)" "$elsewhere/released"
git clone --quiet "file://$PWD" "$elsewhere/clone"
GOBIN=$elsewhere go -C "$elsewhere/clone" install ./cmd/tideway
rm -rf "$elsewhere/clone"

for binary in released tideway; do
	TIDEWAY_BINARY=$elsewhere/$binary go test -count=1 ./test/e2e -run '^TestGettingStartedLeadsToACommit$'
done
