package report

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/testenv"
)

// patience is only ever used up by a test that fails.
const patience = 3 * time.Minute

type chromium struct{ ctx context.Context }

func startBrowser(t testing.TB) chromium {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Command(t, "chromium", "chromium")), chromedp.NoSandbox, chromedp.WindowSize(1280, 900),
		// Porcupine's frame stays in its page's process, so that its errors are heard too.
		chromedp.Flag("disable-site-isolation-trials", true), chromedp.WSURLReadTimeout(patience))
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopAllocator)
	browser, stopBrowser := chromedp.NewContext(allocator)
	t.Cleanup(stopBrowser)
	require.NoError(t, chromedp.Do(browser))
	return chromium{browser}
}

// tab is a page that fails its test if it logs to the console, throws, or asks for anything but a page on disk.
type tab struct {
	t   testing.TB
	ctx context.Context
}

func openTab(t testing.TB, browser chromium, path string) *tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(browser.ctx)
	t.Cleanup(closeTab)
	var mu sync.Mutex
	var complaints []string
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		if complaint := complaintOf(event); complaint != "" {
			mu.Lock()
			defer mu.Unlock()
			complaints = append(complaints, complaint)
		}
	}))
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		assert.Empty(t, complaints)
	})
	ctx, cancel := context.WithTimeout(ctx, patience)
	t.Cleanup(cancel)
	page := &tab{t: t, ctx: ctx}
	page.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate((&url.URL{Scheme: "file", Path: path}).String()))
	return page
}

func complaintOf(event any) string {
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		return "exception: " + e.ExceptionDetails.Text + " " + e.ExceptionDetails.Exception.Description
	case *runtime.EventConsoleAPICalled:
		return "console." + string(e.Type)
	case *log.EventEntryAdded:
		// At the verbose level the browser gives advice, such as that a frame was slow.
		if e.Entry.Level != "verbose" {
			return "log: " + e.Entry.Text
		}
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, "file:") || !strings.HasSuffix(e.Request.URL, ".html") {
			return "request: " + e.Request.URL
		}
	}
	return ""
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	require.NoError(p.t, chromedp.Do(p.ctx, steps...))
}

func (p *tab) click(selector string) {
	p.t.Helper()
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

func evaluate[T any](p *tab, format string, args ...any) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	require.NoError(p.t, err)
	return value
}

// text waits for the timeline to be loaded and drawn, and returns what an element then shows.
func (p *tab) text(selector string) string {
	p.t.Helper()
	return evaluate[string](p, `(async () => {
		const frame = () => new Promise(requestAnimationFrame);
		do await frame(); while (document.querySelector("#range:empty"));
		await frame();
		return document.querySelector(%q).innerText;
	})()`, selector)
}

// view is the range of time that the timeline says it shows.
func (p *tab) view() (from, to float64) {
	p.t.Helper()
	_, err := fmt.Sscanf(p.text("#range"), "%f s to %f s", &from, &to)
	require.NoError(p.t, err)
	return from, to
}

// pointAt returns the place on the screen of a time, at a height in a band.
func (p *tab) pointAt(band string, seconds, height float64) (x, y float64) {
	p.t.Helper()
	from, to := p.view()
	point := evaluate[[2]float64](p, `(() => {
		const canvas = document.querySelector('canvas[aria-label=%q]');
		canvas.scrollIntoView({block: "center"});
		const box = canvas.getBoundingClientRect();
		return [box.left + GUTTER + %f * (box.width - GUTTER - RIGHT_MARGIN), box.top + HEADING + %f];
	})()`, band, (seconds-from)/(to-from), height)
	return point[0], point[1]
}

// pixels is a band as it is drawn.
func (p *tab) pixels(band string) string {
	p.t.Helper()
	p.view()
	return evaluate[string](p, `document.querySelector('canvas[aria-label=%q]').toDataURL()`, band)
}
