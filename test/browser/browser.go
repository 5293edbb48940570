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

// Start starts the program, which runs until Close.
func Start(program string) (*Browser, error) {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.WindowSize(1440, 900), chromedp.WSURLReadTimeout(fleet.Patience), chromedp.Flag("hide-scrollbars", true),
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
			// A request that fails is logged too, and tests cause those.
			if text := message.String(); err == nil && message.Type != chromedp.ConsoleLog && !strings.Contains(text, "Failed to load resource") {
				b.mu.Lock()
				b.problems = append(b.problems, text)
				b.mu.Unlock()
			}
		}
	}()
	return b, nil
}

// Close ends the program.
func (b *Browser) Close() { b.stop() }

// Problems returns the exceptions, and the violations of a content security policy, so far.
func (b *Browser) Problems() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.problems)
}

func run[T any](b *Browser, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, fleet.Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// Do takes steps.
func (b *Browser) Do(steps ...chromedp.Action[chromedp.Void]) error {
	_, err := run(b, chromedp.Steps(steps...))
	return err
}

// Open loads a page.
func (b *Browser) Open(url string) error { return b.Do(chromedp.Navigate(url)) }

// Evaluate returns the value of an expression, or of the promise that it gives.
func Evaluate[T any](b *Browser, expression string) (T, error) {
	return run(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Text returns the text of the elements that match a selector, a line for each.
func (b *Browser) Text(selector string) (string, error) {
	return Evaluate[string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.textContent).join("\n")`, selector))
}

// WaitFor waits until the elements that match a selector have some text, and each of texts in it.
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

// Click clicks with the mouse on the first element that matches a selector and has a text, once there is one.
func (b *Browser) Click(selector, text string) error {
	if err := b.WaitFor(selector, text); err != nil {
		return err
	}
	// An update may move the element between the look and the click, so a click on anything else is stopped and repeated.
	// One that replaces it under the pressed button causes no click at all, and leaves a guard that would stop the next.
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
		// After a click that leads to another page, the question has no answer.
		if missed, _ := Evaluate[bool](b, "window.missed === true"); missed {
			return fmt.Errorf("something covers %s", selector)
		}
		return nil
	})
}

// Type puts the focus in a field, once it can take it, and presses keys. chromedp.SendKeys would race with the page's changes to the field.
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
