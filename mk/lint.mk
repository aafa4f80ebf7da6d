.PHONY: lint lint-go lint-shell lint-js lint-workflows

WEB := internal/report/web

lint: lint-go lint-shell lint-js lint-workflows ## run every linter and type checker

lint-go: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run ./...
	go vet ./...

lint-shell:
	git grep -lE '^#!.*[/ ](ba)?sh$$' -- ':!*.go' ':!*.md' | xargs shellcheck

# NODE_PATH lets a Node.js that is not Debian's find Debian's modules.
lint-js:
	NODE_PATH=/usr/share/nodejs eslint --max-warnings 0 $(WEB)
	tsc --project $(WEB)

lint-workflows: $(ACTIONLINT)
	$(ACTIONLINT)
