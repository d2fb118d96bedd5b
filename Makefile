VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X main.stamp=$(VERSION)
TOOLS   := $(CURDIR)/.tools
export PATH := $(PATH):$(TOOLS)/bin

LINT_VERSION := v2.15.0
# The race detector needs a C compiler, which a machine with only Go may lack.
RACE := $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v "$$(go env CC)" >/dev/null && echo -race)
# Most tests wait on processes rather than compute, so more run at once than there are cores.
TEST := go test -count=1 -p 3 -parallel 6 -timeout 14m
# All targets but `test` do without cgo, as the binary does, and so share one set of compiled packages.
BUILT := CGO_ENABLED=0 OSBPROXY_TEST_BINARY=$(CURDIR)/bin/osbproxy $(TEST)
# The tag marks tests that need more than Go, or take minutes.
EXTRA := $(BUILT) -tags extra
FUZZTIME ?= 20s

.PHONY: help build demo test lint vet fuzz chaos bench bench-growth bench-soak test-console test-prometheus test-deploy test-postgres test-dist dist clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## /{printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/osbproxy
	CGO_ENABLED=0 go build -ldflags '$(LDFLAGS)' -o bin/osbproxy ./cmd/osbproxy

demo: build ## Play the demo, then keep it running (ARGS=--once exits)
	bin/osbproxy demo $(ARGS)

test: ## Run the tests that need only Go, with the race detector
	$(if $(RACE),,@echo "No C compiler was found, so the tests run without the race detector.")
	go build $(RACE) -o bin/osbproxy.test ./cmd/osbproxy
	OSBPROXY_TEST_BINARY=$(CURDIR)/bin/osbproxy.test $(TEST) $(RACE) ./...

lint: $(TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint ## Run golangci-lint on all code
	CGO_ENABLED=0 $< run ./...

vet: ## Run go vet on all code
	CGO_ENABLED=0 go vet -tags extra ./...

$(TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint:
	CGO_ENABLED=0 GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

fuzz: ## Fuzz the request parser, the YAML reader, the converter and the schema walker (FUZZTIME each)
	@set -e; for file in $$(grep -rl '^func Fuzz' --include '*_test.go' internal); do \
		for name in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' $$file); do \
			echo "$$name"; go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) ./$$(dirname $$file); \
		done; \
	done

chaos: build ## Run three replicas through kills, database restarts and cut connections
	OSBPROXY_CHAOS=full $(EXTRA) -v ./integration/chaos

bench: build ## Measure the proxy against the floor
	$(EXTRA) -v -run '^$$' -bench '^BenchmarkAgainstFloor$$' -benchtime 1x ./integration/bench

bench-growth: build ## Measure a million instances, large requests and catalogs, slow upstreams and the start
	$(EXTRA) -v -run '^$$' -bench '^BenchmarkGrowth' -benchtime 1x ./integration/bench

bench-soak: build ## Measure memory over five minutes of load
	$(EXTRA) -v -run '^$$' -bench '^BenchmarkSoak$$' -benchtime 1x ./integration/bench

test-console: build ## Test the console in Chromium
	$(EXTRA) ./integration/console

test-prometheus: build ## Test the alert rules and the dashboard with promtool and a real Prometheus
	$(EXTRA) ./integration/prometheus

test-deploy: build ## Test the Helm chart, Compose file and Cloud Foundry manifest; needs helm
	$(EXTRA) ./integration/deploy

PG18_BIN ?= $(TOOLS)/pg18/bin
test-postgres: build ## Run the integration tests through PgBouncer, and on the Postgres in PG18_BIN
	@$(PG18_BIN)/postgres --version | grep ' 18\.' || { echo "Set PG18_BIN to the folder that holds Postgres 18's programs."; exit 1; }
	OSBPROXY_TEST_PGBOUNCER=1 $(BUILT) ./integration/... ./store/...
	PATH="$(PG18_BIN):$$PATH" $(BUILT) ./integration/... ./store/...

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist: ## Build static archives and their checksums into dist/
	deploy/dist.sh '$(VERSION)' '$(LDFLAGS)' $(PLATFORMS)

test-dist: build ## Run the demo from an archive and from go install
	$(EXTRA) ./integration/dist

clean: ## Remove what was built
	rm -rf bin dist
