.PHONY: lint lint-go lint-shell lint-js lint-workflows

WEB := internal/report/web

lint: lint-go lint-shell lint-js lint-workflows ## run every linter and type checker

lint-go: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run ./...
	go vet ./...

lint-shell:
	git grep -lE '^#!.*[/ ](ba)?sh$$' -- ':!*.go' ':!*.md' | xargs shellcheck

lint-js:
	eslint --max-warnings 0 $(WEB)
	tsc --project $(WEB)

lint-workflows: $(ACTIONLINT)
	$(ACTIONLINT)
