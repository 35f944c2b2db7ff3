PREFIX ?= $(shell [ -w /usr/local/bin ] && echo /usr/local || echo "$$HOME/.local")
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64

BUILD = go build -ldflags '-s -w -X squadwatch/server/platform/version.Current=$(VERSION)'
MAIN = ./server/cmd/squadwatch
MANUAL = README.md CHANGELOG.md docs schema.graphql server/engine/definition/builtin
NODE_MODULES = server/test/e2e/node_modules/.package-lock.json

.PHONY: help run app build test race node-modules generate verify-generated graphiql lint install dist bench

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-18s %s\n", $$1, $$2 }' Makefile

run: build ## Build and serve, with the demo if no model is configured; ARGS go to `serve`
	@exec bin/squadwatch serve --demo=auto $(ARGS)

app:
	go run ./server/api/web/buildwasm $(if $(WASM_QUALITY),-quality $(WASM_QUALITY))

build: app ## Build bin/squadwatch
	$(BUILD) -o bin/squadwatch $(MAIN)

test: ## Run every test, with Postgres and a browser; ARGS go to `go test`
	@.ci/prerequisites
	@$(MAKE) --no-print-directory build node-modules
	GOOS=js GOARCH=wasm go test -exec "$$(go env GOROOT)/lib/wasm/go_js_wasm_exec" ./shared/...
	SQUADWATCH_TEST_BINARY="$(CURDIR)/bin/squadwatch" go run ./server/test/pgtest/withdb go test -count=1 -parallel 4 $(ARGS) ./...

race: app node-modules ## Run the packages' own tests under the race detector; ARGS go to `go test`
	go run ./server/test/pgtest/withdb go test -race -vet=off -count=1 -parallel 4 $(ARGS) $$(go list ./... | grep -vE "/test/(e2e|faults|roundtrip)")

node-modules: $(NODE_MODULES)
$(NODE_MODULES): server/test/e2e/package-lock.json
	cd server/test/e2e && npm ci --ignore-scripts --no-audit --no-fund

generate: ## Regenerate the GraphQL code from schema.graphql
	go tool gqlgen generate

verify-generated: ## Fail if `make generate` changes anything
	@before=$$(cat graph/*.go graph/*/*.go | cksum) && $(MAKE) --no-print-directory generate && \
	[ "$$before" = "$$(cat graph/*.go graph/*/*.go | cksum)" ] || { echo 'The generated code was stale: commit the result of `make generate`.'; exit 1; }

graphiql: ## Rebuild the bundled GraphiQL, which is committed
	cd server/api/web/graphiql && npm install && npm run bundle

lint: ## Run golangci-lint, and go vet for the native and the browser's build
	golangci-lint run ./...
	go vet ./...
	GOOS=js GOARCH=wasm go vet ./wasm/... ./shared/...

install: app ## Install the one binary in PREFIX/bin
	$(BUILD) -o "$(DESTDIR)$(PREFIX)/bin/squadwatch" $(MAIN)
	@case ":$$PATH:" in *":$(PREFIX)/bin:"*) ;; *) echo "Add $(PREFIX)/bin to your PATH." ;; esac

dist: app ## Build an archive in dist/ for each of PLATFORMS
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		name=squadwatch_$(VERSION)_$$platform; echo dist/$$name.tar.gz; \
		CGO_ENABLED=0 GOOS=$${platform%_*} GOARCH=$${platform#*_} $(BUILD) -trimpath -o dist/$$name/squadwatch $(MAIN); \
		tar -cf - $(MANUAL) | tar -xf - -C dist/$$name; \
		tar -czf dist/$$name.tar.gz -C dist $$name; rm -r dist/$$name; \
	done

bench: build ## Measure against the PostGraphile peer; ARGS go to the benchmark
	go run ./server/test/bench $(ARGS)
