#!/usr/bin/env bash
# Usage: apidiff.sh APIDIFF COMMIT
# Fails if the work tree's exported API is incompatible with that of a commit.
set -euo pipefail
apidiff=$1 release=$2
module=$(go list -m)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

git archive "$release" | tar -xC "$scratch"
(cd "$scratch" && "$apidiff" -m -w release.api "$module")

# apidiff exits 0 whatever it finds. A constant that names the newest format of a stored file is meant to rise.
breaks=$("$apidiff" -m -incompatible "$scratch/release.api" "$module" 2> >(grep -v '^Ignoring internal package' >&2) |
	sed '/\.Format: value changed/d')
if [[ -n $breaks ]]; then
	printf 'These changes break programs written against %s:\n%s\n' "$release" "$breaks"
	exit 1
fi
echo "The exported API is compatible with $release."
