# Each topic's targets are in mk/. A target is listed by `make help` if its line ends in "## text".

.DEFAULT_GOAL := help
.PHONY: help build test

help: ## list the targets
	@grep -hE '^[a-zA-Z0-9_-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | awk -F'\t' '{ printf "%-22s %s\n", $$1, $$2 }'

build: ## build zabotage and zabd into bin/
	CGO_ENABLED=0 go build -o bin/ ./cmd/...

test: ## run the tests
	go test ./...

include .ci/tools.mk mk/*.mk
