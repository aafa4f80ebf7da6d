package report

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/zk"
)

func TestPagesInABrowser(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, chromium){
		"a passing run shows what was proved":    passingPage,
		"a failing run leads to its violation":   failingPage,
		"an account leads, at any width":         accountPage,
		"the pointer zooms, chooses and reveals": pointer,
		"the keyboard does as much":              keyboard,
		"both themes reach the canvases":         themes,
		"a campaign leads to its shortest run":   campaignIndex,
		"hostile text stays text":                hostilePages,
		"Porcupine shows the key that failed":    porcupineView,
		"a run that recorded nothing opens":      emptyPage,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser) })
	}
}

func openRun(t *testing.T, browser chromium, s *staged) *tab {
	return openTab(t, browser, filepath.Join(s.save(t, t.TempDir()), RunPage))
}

func passingPage(t *testing.T, browser chromium) {
	page := openRun(t, browser, stage(900))
	assert.Contains(t, page.text(".verdict"), "✓ VALID")
	assert.Contains(t, page.text("h1"), "900 operations under 1 fault")
	assert.Regexp(t, `Writes acknowledged\s+900(?s:.*)Elections\s+1(?s:.*)write outage\s+1\.0 s`, page.text(".tiles"))
	assert.Contains(t, page.text("#checks"), "every write, on 3 servers")
	assert.Equal(t, []string{"Time", "Faults", "Nodes", "Clients", "Throughput", "Latency", "Errors"},
		evaluate[[]string](page, `[...document.querySelectorAll("canvas")].map((canvas) => canvas.ariaLabel)`))

	page.click(`#faults a[data-from="4"]`)
	assert.Regexp(t, `node 1\s+down(?s:.*)crash on node 1`, page.text("#moment-state"))
}

func failingPage(t *testing.T, browser chromium) {
	s := stage(900).loseWrite()
	page := openRun(t, browser, s)
	assert.Equal(t, "A write that was acknowledged is gone.", page.text("h1"))
	for _, part := range []string{s.history.Ops[360].String(), "crash on node 1", s.run.Replay} {
		assert.Contains(t, page.text(".violation"), part)
	}
	assert.True(t, evaluate[bool](page, `document.querySelector(".violation").getBoundingClientRect().bottom < innerHeight`),
		"the whole explanation is on the first screen")

	whole := page.pixels("Clients")
	page.click(`[data-violation="0"]`)
	from, to := page.view()
	assert.True(t, 3 < from && from < 3.6 && 5.5 < to && to < 6.5, "the view, %v to %v, frames the proof", from, to)
	assert.NotEqual(t, whole, page.pixels("Clients"))
	assert.Equal(t, "At 5.500 s", page.text("#moment-title"))
	assert.Regexp(t, `n2 leading epoch 2\s+5\.500 s`, page.text("#moment-logs"))
	assert.True(t, evaluate[bool](page, `document.querySelector("#moment-logs").getBoundingClientRect().top < innerHeight`))
}

func accountPage(t *testing.T, browser chromium) {
	page := openRun(t, browser, stage(900).loseWrite().explained())
	from, to := page.view()
	assert.True(t, 4 < from && from < 5 && 5 < to && to < 6, "the view, %v to %v, is zoomed on the cause", from, to)
	assert.Equal(t, "At 5.000 s", page.text("#moment-title"))
	assert.Contains(t, page.text("#moment-logs .deciding"), "leading epoch 2")
	assert.Regexp(t, `Crashes the leader(?s:.*)by crash. That is outside ZAB's model`, page.text(".verdict"))
	page.click(`.steps a[data-from="4.1"]`)
	assert.Equal(t, "At 4.100 s", page.text("#moment-title"))
	page.click(`#cause .button`)
	assert.Equal(t, "At 5.000 s", page.text("#moment-title"))

	for _, width := range []int64{1400, 375} {
		page.do(chromedp.EmulateViewport(width, 800))
		assert.Contains(t, page.text(".account"), "with the shorter log")
		assert.Contains(t, page.text(".steps .deciding"), "won the election")
		assert.True(t, evaluate[bool](page, `cause.offsetTop < violations.offsetTop && document.documentElement.scrollWidth <= innerWidth &&
			[...cause.querySelectorAll(".logged")].every((cell) => cell.getBoundingClientRect().right <= innerWidth)`), "at %d pixels", width)
	}
}

func pointer(t *testing.T, browser chromium) {
	page := openRun(t, browser, stage(900))
	startX, y := page.pointAt("Nodes", 3, 30)
	endX, _ := page.pointAt("Nodes", 7, 30)
	page.do(
		chromedp.MouseEvent(chromedp.MousePressed, startX, y, chromedp.ButtonLeft),
		chromedp.MouseEvent(chromedp.MouseMoved, endX, y, chromedp.ButtonLeft),
		chromedp.MouseEvent(chromedp.MouseReleased, endX, y, chromedp.ButtonLeft))
	from, to := page.view()
	assert.InDelta(t, 3, from, 0.05)
	assert.InDelta(t, 7, to, 0.05)

	x, y := page.pointAt("Nodes", 5.5, 30)
	page.do(chromedp.MouseEvent(chromedp.MouseMoved, x, y))
	assert.Contains(t, page.text("#tooltip"), "node 2: leader, epoch 2")
	page.do(chromedp.MouseClickXY(x, y))
	assert.Regexp(t, `node 2\s+leader, epoch 2`, page.text("#moment-state"))

	x, y = page.pointAt("Clients", 6.5, 7)
	page.do(chromedp.MouseEvent(chromedp.MouseMoved, x, y))
	page.click(`[data-command="zoom-in"]`)
	from, to = page.view()
	assert.InDelta(t, 2, to-from, 0.05)
	page.click(`[data-command="reset"]`)
	assert.Equal(t, "0.000 s to 10.000 s", page.text("#range"))
}

func keyboard(t *testing.T, browser chromium) {
	page := openRun(t, browser, stage(900).loseWrite())
	page.view()
	page.do(chromedp.Focus(chromedp.CSS(`[data-violation="0"]`)), chromedp.KeyEvent(kb.Enter))
	assert.Equal(t, "lanes", evaluate[string](page, `document.activeElement.id`))
	page.do(chromedp.KeyEvent("0+"))
	assert.Equal(t, "2.750 s to 7.750 s", page.text("#range"))
	page.do(chromedp.KeyEvent("ppp"))
	assert.Equal(t, "At 4.000 s", page.text("#moment-title"))
	page.do(chromedp.KeyEvent(kb.ArrowLeft))
	assert.Equal(t, "At 3.900 s", page.text("#moment-title"))
	assert.Contains(t, page.text("#moment-operations"), "3.900 c0 n1 setData /register/k1")
}

func themes(t *testing.T, browser chromium) {
	page := openRun(t, browser, stage(900))
	prefer := func(scheme string) string {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := chromedp.Call(page.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		require.NoError(t, err)
		return page.pixels("Nodes")
	}
	light, dark := prefer("light"), prefer("dark")
	assert.NotEqual(t, light, dark)
	assert.Equal(t, "rgb(15, 18, 23)", evaluate[string](page, `getComputedStyle(document.body).backgroundColor`))
	page.click("#theme")
	assert.Equal(t, light, page.pixels("Nodes"))
}

func campaignIndex(t *testing.T, browser chromium) {
	c := stageCampaign(t, stage(900).loseWrite(), stage(300).loseWrite())
	moved := filepath.Join(t.TempDir(), "moved")
	require.NoError(t, os.Rename(c.Dir, moved))
	page := openTab(t, browser, filepath.Join(moved, CampaignPage))
	assert.Equal(t, "2 of 4 runs broke a promise.", page.text("h1"))
	assert.Regexp(t, `lost-write(?s:.*)invalid in 2 runs`, page.text(".group"))
	assert.Contains(t, page.text(".group"), "zabotage replay '"+moved+"/run #2'")
	assert.Contains(t, page.text("#errors"), "the ensemble never formed")
	assert.Regexp(t, `crash\s+3\s+3(?s:.*)torn-tail\s+0\s+never reached`, page.text("#coverage"))

	_, err := chromedp.RunResponse(page.ctx, chromedp.Click(chromedp.CSS(".group a.button")))
	require.NoError(t, err)
	assert.Contains(t, page.text(".verdict"), "seed 2")
}

func hostilePages(t *testing.T, browser chromium) {
	const markup, injected = `</script></code><img src=x`, `Boolean(window.injected || document.querySelector("img"))`
	c := stageCampaign(t, stage(900).loseWrite().poison())
	index := openTab(t, browser, filepath.Join(c.Dir, CampaignPage))
	assert.Contains(t, index.text(".group"), markup)
	assert.False(t, evaluate[bool](index, injected))

	page := openTab(t, browser, filepath.Join(c.Dir, c.Failures[0].Shortest.Dir, RunPage))
	page.click(`[data-command="reset"]`)
	x, y := page.pointAt("Faults", 5, 30)
	page.do(chromedp.MouseEvent(chromedp.MouseMoved, x, y))
	for _, selector := range []string{"h1", ".account", ".steps", ".proof", "#checks", "#faults", "#moment-logs", "#tooltip"} {
		assert.Contains(t, page.text(selector), markup, selector)
	}
	assert.NotContains(t, page.text("body"), "\u202e")
	assert.False(t, evaluate[bool](page, injected))
}

func porcupineView(t *testing.T, browser chromium) {
	s := stage(20).loseWrite()
	ops := s.history.Ops
	ops[0].Request.Op, ops[0].Reply.Path = zk.OpCreate, "/register/k0"
	for i := range ops {
		// The last write gets a version that was already given out.
		ops[i].Request.Data, ops[i].Reply.Stat.Version = []byte(hostile), int32(min(i, len(ops)-2))
	}
	s.run.Violations[0].Path = "/register/k0"
	page := openRun(t, browser, s)
	assert.Equal(t, "Porcupine’s view of /register/k0", page.text(".porcupine h2"))

	page.do(chromedp.ScrollIntoView(chromedp.CSS("iframe")))
	frames, err := chromedp.Run(page.ctx, chromedp.Nodes(chromedp.CSS("iframe")))
	require.NoError(t, err)
	box, err := chromedp.Run(page.ctx, chromedp.TextContent(chromedp.CSS("#canvas .history-text"), chromedp.FromNode(frames[0])))
	require.NoError(t, err)
	assert.Contains(t, box, `setData /register/k0 "</script>`)
}

func emptyPage(t *testing.T, browser chromium) {
	s := stage(0)
	s.history.Conns, s.history.Events, s.history.Roles, s.history.End, s.run.Faults, s.logs = nil, nil, nil, 0, nil, nil
	assert.Equal(t, "Nothing was logged.", openRun(t, browser, s).text("#moment-logs"))
}
