package dashboard_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// browser is a real Chromium, which chromedp finds on the PATH.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T, extra ...chromedp.ExecAllocatorOption) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopAllocator := chromedp.NewExecAllocator(context.Background(), append(options, extra...)...)
	ctx, stop := chromedp.NewContext(ctx)
	t.Cleanup(func() { stop(); stopAllocator() })
	must(t, chromedp.Do(ctx))
	return &browser{t, ctx}
}

const patience = time.Minute

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	must(b.t, err)
	return result
}

func evaluate[T any](b *browser, format string, args ...any) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
}

func (b *browser) open(url string) { b.t.Helper(); run(b, chromedp.Navigate(url)) }

func (b *browser) click(selector string) {
	b.t.Helper()
	run(b, chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) typeIn(selector, keys string) {
	b.t.Helper()
	run(b, chromedp.SendKeys(chromedp.CSS(selector), keys))
}

// follow does something that loads another page, and waits for that page.
func (b *browser) follow(action func()) {
	b.t.Helper()
	evaluate[bool](b, `window.left = true`)
	action()
	b.await(`!window.left && document.readyState == "complete"`)
}

func (b *browser) press(selector string) { b.t.Helper(); b.follow(func() { b.click(selector) }) }

// doubleClick sends a form twice, as fast as a person could, and waits for the next page.
func (b *browser) doubleClick(selector string) {
	b.t.Helper()
	b.follow(func() {
		evaluate[bool](b, `(e => (e.click(), setTimeout(() => e.click(), 5), true))(document.querySelector(%q))`, selector)
	})
}

// await waits until a condition holds, across page loads.
func (b *browser) await(format string, args ...any) {
	b.t.Helper()
	condition := fmt.Sprintf(format, args...)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("!!("+condition+")")); holds {
			return
		}
	}
	b.t.Fatalf("never true: %s\nThe page says:\n%s", condition, evaluate[string](b, "document.body.innerText"))
}

// see waits until one visible element that the selector matches shows all the texts.
func (b *browser) see(selector string, texts ...string) {
	b.t.Helper()
	condition := "e.checkVisibility()"
	for _, text := range texts {
		condition += fmt.Sprintf(" && (e.innerText ?? e.textContent).includes(%q)", text)
	}
	b.await(`[...document.querySelectorAll(%q)].some(e => %s)`, selector, condition)
}

func (b *browser) count(selector string) int {
	b.t.Helper()
	return evaluate[int](b, `document.querySelectorAll(%q).length`, selector)
}

func (b *browser) address() string { b.t.Helper(); return run(b, chromedp.Location()) }

func (b *browser) emulate(width int64, scheme string) {
	b.t.Helper()
	run(b, chromedp.EmulateViewport(width, 800))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	must(b.t, err)
}

// watchConsole returns a function that lists the script errors and breaches of the content policy so far.
func (b *browser) watchConsole() func() []string {
	var mutex sync.Mutex
	var complaints []string
	messages := chromedp.Console(b.ctx)
	go func() {
		for message, err := range messages {
			// A refused sign-in and a restart each fail a request.
			if err == nil && !strings.Contains(message.Text, "Failed to load resource") {
				mutex.Lock()
				complaints = append(complaints, message.Text)
				mutex.Unlock()
			}
		}
	}()
	return func() []string {
		mutex.Lock()
		defer mutex.Unlock()
		return slices.Clone(complaints)
	}
}

// inspect checks what must hold on every page.
func (b *browser) inspect() {
	b.t.Helper()
	if n := b.count("main img:not([src^='/static/']), main script, [style], [onerror]"); n > 0 {
		b.t.Errorf("%s has %d elements that came from text", b.address(), n)
	}
	if unnamed := evaluate[[]string](b, `[...document.querySelectorAll("a, button, select, textarea, input:not([type=hidden])")]
		.filter(e => !(e.labels?.length || e.ariaLabel || e.textContent.trim())).map(e => e.outerHTML)`); len(unnamed) > 0 {
		b.t.Errorf("%s has controls with no name: %s", b.address(), strings.Join(unnamed, "\n"))
	}
	b.emulate(360, "dark")
	if width := evaluate[int](b, `document.documentElement.scrollWidth`); width > 360 {
		b.t.Errorf("%s is %d pixels wide on a phone", b.address(), width)
	}
	const background = `getComputedStyle(document.body).backgroundColor`
	dark := evaluate[string](b, background)
	if b.emulate(1280, "light"); evaluate[string](b, background) == dark {
		b.t.Errorf("%s has one background, %s, in light and dark", b.address(), dark)
	}
}
