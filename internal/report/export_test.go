package report

import "testing"

// Visit opens a page in a browser, and returns a way to click in it and a way to read it.
// It is for the tests that import the runner, which this package's own cannot.
func Visit(t *testing.T, path string) (click func(selector string), text func(selector string) string) {
	page := openTab(t, startBrowser(t), path)
	return page.click, page.text
}
