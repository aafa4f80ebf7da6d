.PHONY: lint lint-go lint-shell lint-js lint-python lint-java lint-workflows

WEB := internal/report/web

lint: lint-go lint-shell lint-js lint-python lint-java lint-workflows ## run every linter and type checker

lint-go: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run ./...
	go vet ./...

lint-shell:
	git grep -lE '^#!.*[/ ](ba)?sh$$' -- ':!*.go' ':!*.md' | xargs shellcheck

# NODE_PATH lets a Node.js that is not Debian's find Debian's modules.
lint-js:
	NODE_PATH=/usr/share/nodejs eslint --max-warnings 0 $(WEB)
	tsc --project $(WEB)

# kazoo has no type annotations.
lint-python:
	git ls-files '*.py' | xargs flake8 --max-line-length 140
	mypy --strict --ignore-missing-imports --cache-dir /dev/null examples/kazoo

# Debian's jars name others that it does not install, which is all that -path and -classfile would report.
lint-java:
	classes=$$(mktemp -d) && trap 'rm -r "$$classes"' EXIT && javac -Xlint:all,-path,-classfile -Werror -d "$$classes" \
		-cp /usr/share/java/curator-recipes.jar:/usr/share/java/curator-framework.jar:/usr/share/java/curator-client.jar examples/curator/*.java

lint-workflows: $(ACTIONLINT)
	$(ACTIONLINT)
