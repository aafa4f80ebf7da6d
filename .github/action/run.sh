#!/usr/bin/env bash
# The body of action.yml: builds zabotage from the action's checkout, and runs it as the inputs say.
set -euo pipefail

# To Go, an empty value is the same as none.
echo "GOTOOLCHAIN=${GOTOOLCHAIN_BEFORE:-}" >>"$GITHUB_ENV"

# A binary is built because `go run` would turn every exit code into 1.
work=$(mktemp -d "$RUNNER_TEMP/zabotage-XXXXXX")
CGO_ENABLED=0 GOWORK=off go build -C "$GITHUB_ACTION_PATH" -ldflags="-s -w" -o "$work/bin/" ./cmd/zabotage
echo "$work/bin" >>"$GITHUB_PATH"
printf 'folder=%s\nartifact=%s\n' "$work/out" "${work##*/}" >>"$GITHUB_OUTPUT"

arguments=(run)
if [[ -n ${INPUT_SEEDS:-} ]]; then
	arguments=(campaign)
fi

flag() {
	if [[ -n $2 ]]; then
		arguments+=("$1=$2")
	fi
}
flag --server "${INPUT_SERVER:-}"
flag --on "${INPUT_WORLD:-}"
flag --config "${INPUT_CONFIG:-}"
flag --known "${INPUT_KNOWN:-}"
flag --to "${INPUT_TO:-}"
flag --to-config "${INPUT_TO_CONFIG:-}"
flag --without "${INPUT_WITHOUT:-}"
flag --seed "${INPUT_SEED:-}"
flag --seeds "${INPUT_SEEDS:-}"
flag --shard "${INPUT_SHARD:-}"
flag --for "${INPUT_FOR:-}"
flag --max-unknown "${INPUT_MAX_UNKNOWN:-}"

code=0
"$work/bin/zabotage" "${arguments[@]}" --out "$work/out" -- "$INPUT_SCENARIO" || code=$?
if [[ -n ${INPUT_BASELINE:-} ]]; then
	"$work/bin/zabotage" compare --fail-if-worse -- "$INPUT_BASELINE" "$work/out" || code=$((code ? code : $?))
fi
echo "exit-code=$code" >>"$GITHUB_OUTPUT"
exit "$code"
