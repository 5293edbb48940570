# Programs that the build and the tests need are kept outside the checkout.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tideway
export TIDEWAY_CACHE := $(CACHE)

CONTROLLER_GEN_VERSION := v0.21.0
GOLANGCI_LINT_VERSION := v2.12.2
BIOME_VERSION := 2.4.10
CONTROLLER_GEN := $(CACHE)/controller-gen-$(CONTROLLER_GEN_VERSION)/controller-gen
GOLANGCI_LINT := $(CACHE)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
BIOME ?= $(or $(shell command -v biome),$(CACHE)/biome-$(BIOME_VERSION)/bin/biome)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

# A chart's version is a semantic one, which a commit without a tag lacks.
CHART_VERSION = $(if $(filter v%,$(VERSION)),$(VERSION:v%=%),0.0.0-g$(VERSION))
IMAGE ?= tideway
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64

# These packages start Kubernetes servers or Gitea. The tests of every other package are unit tests.
SERVER_TESTS := e2e|compat|chaos|hostapi
UNIT_PACKAGES = $$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./... | grep -Ev '/test/($(SERVER_TESTS))$$')
TESTED_BINARY := $(CURDIR)/bin/test/tideway

SEEDS ?= 20
SEED ?= 1
ARENAS ?= 2

.PHONY: help build dist demo kind-up kind-down setup test test-unit test-dist bench soak chaos chaos-broken bench-dashboard screenshot generate format lint verify

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z-]+:.*## /{printf "%-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Write bin/tideway.
	go build -ldflags '-X main.version=$(VERSION)' -o bin/tideway ./cmd/tideway

dist: ## Write binaries, chart packages, a plain manifest and checksums to dist/. IMAGE is the image's repository.
	rm -rf dist && mkdir dist && cp -R charts dist/charts
	for platform in $(PLATFORMS); do \
		export GOOS=$${platform%-*} GOARCH=$${platform#*-} CGO_ENABLED=0; \
		go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o dist/tideway-$$platform$$(go env GOEXE) ./cmd/tideway || exit; \
	done
	for chart in dist/charts/*; do sed 's|^  repository: .*|  repository: $(IMAGE)|' $${chart#dist/}/values.yaml > $$chart/values.yaml; done
	helm=$$(go run ./test/setup helm) && \
	$$helm package dist/charts/* --version $(CHART_VERSION) --app-version $(VERSION) --destination dist && \
	printf 'apiVersion: v1\nkind: Namespace\nmetadata:\n  name: tideway-system\n' > dist/tideway-hub.yaml && \
	$$helm template tideway dist/tideway-hub-*.tgz --namespace tideway-system >> dist/tideway-hub.yaml
	rm -r dist/charts
	cd dist && $$(command -v sha256sum || echo shasum -a 256) tideway-* > checksums.txt

kind-up: build ## Start a hub and two spokes in kind. It needs Docker, kind and Helm.
	kind-configs/up.sh

kind-down: ## Delete those clusters.
	kind delete clusters hub east west

demo: ## Run a hub, two spokes and a Git server on loopback. ONCE=1 ends by itself.
	@echo "Compiling the demo. The first run downloads and builds for 10 to 15 minutes; later ones take seconds."
	@go build -o $(CACHE)/demo ./test/demo
	@exec $(CACHE)/demo $(if $(ONCE),-once)

# Building the servers would leave 9 GB in Go's caches that nothing else needs.
setup: ## Build or install the programs that the tests need.
	@scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && trap exit INT TERM && go build -o "$$scratch/setup" ./test/setup && \
	GOCACHE="$$scratch/build" GOMODCACHE="$$scratch/modules" GOFLAGS="$$(go env GOFLAGS) -modcacherw" "$$scratch/setup"

# The race detector goes into the unit tests and into the hub under test, but not into the harness around that hub.
# The chaos test runs alone, because it brings enough faults of its own without a lack of CPU.
test: setup ## Run every test, after setting up the programs they need. RACE=1 adds the race detector.
	go test $(if $(RACE),-race) -vet=off -count=1 $(UNIT_PACKAGES)
	go build $(if $(RACE),-race) -o $(TESTED_BINARY) ./cmd/tideway
	TIDEWAY_BINARY=$(TESTED_BINARY) go test -vet=off -count=1 -timeout 55m -parallel 8 ./test/e2e ./test/compat ./test/hostapi
	TIDEWAY_BINARY=$(TESTED_BINARY) go test -vet=off -count=1 -timeout 20m ./test/chaos

# Linking takes most of the time. The tag drops kustomize's support for Go plugins, which Tideway never loads, and
# which makes each link twice as slow.
test-unit: ## Run the tests that need no server. Go skips the packages that have not changed.
	go test -tags kustomize_disable_go_plugin_support -vet=off $(UNIT_PACKAGES)

test-dist: dist ## Mirror a cluster with the binary in dist/, and with one installed from a clone.
	test/dist.sh

bench: ## Measure speed and memory against their targets, in about half an hour. PARTS=realistic takes ten minutes.
	go run ./test/bench $(if $(PARTS),-parts $(PARTS))

soak: ## Have clusters join and leave for 20 minutes, and check that the hub does not grow.
	go run ./test/bench -parts soak

chaos: ## Run SEEDS random workloads under faults, from SEED on and ARENAS at a time.
	go test ./test/chaos -v -count=1 -timeout 0 -run UnderFaults -seeds $(SEEDS) -seed $(SEED) -arenas $(ARENAS)

chaos-broken: ## Break the product in several ways, and check that the chaos test notices each.
	go test ./test/chaos -v -count=1 -timeout 0 -run BrokenProduct -broken

bench-dashboard: ## Time the fleet view with 1,000 clusters. SCREENSHOTS=DIR also writes a picture of every view.
	go run ./test/dashboard -screenshots '$(SCREENSHOTS)'

screenshot: ## Write the README's picture of the dashboard.
	go run ./test/dashboard -clusters 240 -cover docs/dashboard.png

generate: $(CONTROLLER_GEN) ## Write the CRDs, the deep-copy functions, and the copies in the charts.
	$(CONTROLLER_GEN) object crd paths=./api/v1alpha1 output:crd:dir=api/crds
	cp api/crds/*.yaml charts/tideway-hub/definitions/
	cp charts/tideway-hub/templates/_common.tpl charts/tideway-agent/templates/

format: $(GOLANGCI_LINT) $(BIOME) ## Format the Go code and the dashboard's JavaScript.
	$(GOLANGCI_LINT) fmt
	$(BIOME) format --write

# A shared cache would answer with the paths of another checkout.
lint: $(GOLANGCI_LINT) $(BIOME) ## Run go vet and golangci-lint, and check the format of the dashboard's JavaScript.
	$(BIOME) format
	go vet ./...
	GOLANGCI_LINT_CACHE=$(CURDIR)/bin/lint-cache $(GOLANGCI_LINT) run

verify: $(CONTROLLER_GEN) ## Check that generated files and go.mod are current.
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && \
	$(CONTROLLER_GEN) object crd paths=./api/v1alpha1 output:crd:dir="$$fresh/crds" output:object:dir="$$fresh" && \
	diff -u -x crds.go api/crds "$$fresh/crds" && \
	diff -u -x crds.go api/crds charts/tideway-hub/definitions && \
	diff -u charts/tideway-hub/templates/_common.tpl charts/tideway-agent/templates/_common.tpl && \
	diff -u api/v1alpha1/zz_generated.deepcopy.go "$$fresh/zz_generated.deepcopy.go" || \
	{ echo "Generated files are out of date: run make generate."; exit 1; }
	go mod tidy -diff

$(CONTROLLER_GEN):
	GOBIN=$(@D) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

# Biome is one native program, so the dashboard needs no Node.
$(BIOME):
	@command -v micromamba >/dev/null || { echo "Install Biome $(BIOME_VERSION), or micromamba to have it installed."; exit 1; }
	micromamba create --yes --quiet --prefix $(CACHE)/biome-$(BIOME_VERSION) --channel conda-forge biome=$(BIOME_VERSION)
