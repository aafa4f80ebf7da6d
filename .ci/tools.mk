# The tools are pinned here, not in go.mod, so that importing zabotage does not bring their dependencies.
# Each is built on first use, into a folder named for its version.

TOOLS ?= $(shell go env GOPATH)/pkg/zabotage-tools

GOLANGCI_LINT := $(TOOLS)/v2.15.0/golangci-lint
ACTIONLINT    := $(TOOLS)/v1.7.12/actionlint
APIDIFF       := $(TOOLS)/v0.0.0-20261121134650-e1094eeca1b5/apidiff
GORELEASER    := $(TOOLS)/v2.17.0/goreleaser

install-tool = GOBIN=$(@D) go install $(1)@$(notdir $(@D))

$(GOLANGCI_LINT):
	$(call install-tool,github.com/golangci/golangci-lint/v2/cmd/golangci-lint)

$(ACTIONLINT):
	$(call install-tool,github.com/rhysd/actionlint/cmd/actionlint)

$(APIDIFF):
	$(call install-tool,golang.org/x/exp/cmd/apidiff)

$(GORELEASER):
	$(call install-tool,github.com/goreleaser/goreleaser/v2)
