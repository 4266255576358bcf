MODULES := . kit kit/blobtarget kit/otel kit/temporal kit/temporal/example bench
TOOLS := $(CURDIR)/.tools
LINT_VERSION := v2.15.0
LINT := $(TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint
KILLS := 1000
CUTS := 100

in_each_module = @set -e; for module in $(MODULES); do echo "== $$module: $(1)"; (cd $$module && $(1)); done

.PHONY: test race lint e2e soak fuzz bench release

# Needs only Go.
test:
	$(call in_each_module,go test ./...)

# Google's storage library takes over a minute to compile, and these builds would not run it.
LIGHT := -tags junban_nogcs

race:
	$(call in_each_module,go test $(LIGHT) -race ./...)

lint: $(LINT)
	$(call in_each_module,go mod tidy -diff && $(LINT) run --allow-parallel-runners ./...)
	$(call in_each_module,go vet ./... && GOOS=darwin go vet $(LIGHT) ./... && GOOS=windows go vet $(LIGHT) ./...)
	go run ./internal/cmd/checkdocs

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

# Installs a browser and real servers, and tests against them on loopback.
e2e:
	.ci/browser
	.ci/servers
	.ci/digdag

soak:
	go test -C kit -v -count 1 -timeout 30m ./internal/soak -run 'Campaign|PowerCutAt' -kills $(KILLS) -cuts $(CUTS)

# Each fuzz target in turn, for FUZZTIME.
fuzz:
	.ci/fuzz $(MODULES)

# SUITES names some of the suites in bench/main.go. TRACES is a directory of recorded workflows.
bench:
	bench/run $(SUITES)
	$(if $(TRACES),go test -C bench -tags traces -count 1 -v -run Traces . -traces $(abspath $(TRACES)))

# Commits and tags every published module, and builds the command into dist/. It pushes nothing.
release:
	@.ci/release "$$VERSION"
