// Package browser drives a real Chromium, which can reach nothing but loopback.
package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"tideway.dev/tideway/test/fleet"
)

// Browser is one window with a profile of its own.
type Browser struct {
	ctx  context.Context
	stop func()

	mu       sync.Mutex
	problems []string
}

// Start starts the Chromium binary at the path program. It runs until Close is called.
func Start(program string) (*Browser, error) {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.WindowSize(1440, 900), chromedp.WSURLReadTimeout(fleet.WaitTimeout), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopProgram := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeWindow := chromedp.NewContext(ctx)
	b := &Browser{ctx: ctx, stop: func() { closeWindow(); stopProgram() }}
	if err := chromedp.Do(ctx); err != nil {
		b.Close()
		return nil, fmt.Errorf("start %s: %w", program, err)
	}
	console := chromedp.Console(ctx)
	go func() {
		for message, err := range console {
			// Chromium also logs every failed request. Tests make requests fail on purpose, so those messages are not problems.
			if text := message.String(); err == nil && message.Type != chromedp.ConsoleLog && !strings.Contains(text, "Failed to load resource") {
				b.mu.Lock()
				b.problems = append(b.problems, text)
				b.mu.Unlock()
			}
		}
	}()
	return b, nil
}

// Close stops Chromium.
func (b *Browser) Close() { b.stop() }

// Problems returns the console's messages so far, such as exceptions and violations of the content security policy. It leaves out
// the output of console.log and failed requests.
func (b *Browser) Problems() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.problems)
}

func run[T any](b *Browser, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, fleet.WaitTimeout)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// Do runs chromedp actions in order.
func (b *Browser) Do(steps ...chromedp.Action[chromedp.Void]) error {
	_, err := run(b, chromedp.Steps(steps...))
	return err
}

// Open loads a page.
func (b *Browser) Open(url string) error { return b.Do(chromedp.Navigate(url)) }

// Evaluate returns the value of a JavaScript expression. If the value is a promise, Evaluate awaits it.
func Evaluate[T any](b *Browser, expression string) (T, error) {
	return run(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Text returns the text of the elements that match a selector, a line for each.
func (b *Browser) Text(selector string) (string, error) {
	return Evaluate[string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.textContent).join("\n")`, selector))
}

// WaitFor waits until the text of the elements that match a selector is not empty, and contains each of texts.
func (b *Browser) WaitFor(selector string, texts ...string) error {
	return fleet.Poll(b.ctx, func() error {
		got, err := b.Text(selector)
		if err != nil || got != "" && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(got, text) }) {
			return err
		}
		page, _ := Evaluate[string](b, `location.href + "\n" + document.body.innerText`)
		return fmt.Errorf("%s lacks %q: it has %q, with the problems %q, on the page %.3000s", selector, texts, got, b.Problems(), page)
	})
}

// Click waits for an element that matches the selector and contains text, and clicks on the first such element with the mouse.
func (b *Browser) Click(selector, text string) error {
	if err := b.WaitFor(selector, text); err != nil {
		return err
	}
	// A live update may move the element between reading its position and clicking. A guard listener therefore cancels a click
	// that lands on anything else, and the click is repeated. If an update replaces the element while the button is down, no
	// click event fires and the guard stays installed. Each attempt removes the old guard, which would otherwise cancel the next
	// click.
	return fleet.Poll(b.ctx, func() error {
		point, err := Evaluate[[2]float64](b, fmt.Sprintf(`(() => {
			const e = [...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q));
			e.scrollIntoView({block: "center"});
			window.missed = true;
			removeEventListener("click", window.guard, true);
			window.guard = (click) => (window.missed = !e.contains(click.target)) && (click.preventDefault(), click.stopPropagation());
			addEventListener("click", window.guard, {capture: true, once: true});
			const box = e.getClientRects()[0];
			return [box.x + box.width / 2, box.y + box.height / 2];
		})()`, selector, text))
		err = errors.Join(err, b.Do(chromedp.MouseClickXY(point[0], point[1])))
		if err != nil {
			return err
		}
		// Ignore the error: after a click that loads another page, the expression may not be evaluated.
		if missed, _ := Evaluate[bool](b, "window.missed === true"); missed {
			return fmt.Errorf("something covers %s", selector)
		}
		return nil
	})
}

// Type waits until a field can take the focus, focuses it and presses keys. It does not use chromedp.SendKeys, which would race
// with the page's own changes to the field.
func (b *Browser) Type(selector, keys string) error {
	if err := fleet.Poll(b.ctx, func() error {
		focused, err := Evaluate[bool](b, fmt.Sprintf(`(() => {
			const e = document.querySelector(%q);
			e?.focus();
			return e !== null && e === document.activeElement;
		})()`, selector))
		if err == nil && !focused {
			return fmt.Errorf("%s does not take the focus", selector)
		}
		return err
	}); err != nil {
		return err
	}
	return b.Do(chromedp.KeyEvent(keys))
}

// Emulate sets the size of the window, and the colour scheme of the system.
func (b *Browser) Emulate(width, height int64, scheme string) error {
	return b.Do(chromedp.EmulateViewport(width, height), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		return err
	}))
}

// Screenshot writes what the window shows as a PNG file.
func (b *Browser) Screenshot(path string) error {
	picture, err := run(b, chromedp.CaptureScreenshot())
	if err != nil {
		return err
	}
	return os.WriteFile(path, picture, 0o600)
}
