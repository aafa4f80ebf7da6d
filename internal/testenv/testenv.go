// Package testenv lets a test say what it needs of the machine. Where that is
// missing the test is skipped with the reason, or fails if CI is true.
package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// Missing ends a test that cannot run here.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI must run this test, but "+format, args...)
	}
	t.Skipf(format, args...)
}

var engineError = sync.OnceValue(func() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if out, err := exec.CommandContext(ctx, "docker", "version", "--format", "{{.Server.Version}}").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
})

// Docker requires an engine that answers.
func Docker(t testing.TB) {
	t.Helper()
	if err := engineError(); err != nil {
		Missing(t, "no Docker engine answers: %v", err)
	}
}

// File requires a file that a Debian package installs, and returns its path.
func File(t testing.TB, path, debianPackage string) string {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		Missing(t, "%s is missing: install Debian's package %s", path, debianPackage)
	}
	return path
}

// Command requires a program that a Debian package installs, and returns its path.
func Command(t testing.TB, name, debianPackage string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%s is not on the PATH: install Debian's package %s", name, debianPackage)
	}
	return path
}

// Shared requires outside test data, and returns its path. The data is kept in
// the folder that ZABOTAGE_SHARED names, or else in "shared" beside the repository.
func Shared(t testing.TB, rel string) string {
	t.Helper()
	dir := os.Getenv("ZABOTAGE_SHARED")
	if dir == "" {
		dir = filepath.Join(ModuleRoot(t), "..", "shared")
	}
	path := filepath.Join(dir, rel)
	if _, err := os.Stat(path); err != nil {
		Missing(t, "%s is missing: set ZABOTAGE_SHARED to the folder that holds %s", path, rel)
	}
	return path
}

// ModuleRoot returns the folder that holds go.mod.
func ModuleRoot(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("the test runs outside a Go module")
	return ""
}
