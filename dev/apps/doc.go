// Package apps holds the tests that run the applications in examples/ under the harness.
package apps
