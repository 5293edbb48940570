package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"tideway.dev/tideway/test/browser"
)

// dashboardView is a page to take a screenshot of. The field loaded is the selector of an element that appears once the view is
// ready. The field click, if set, is the selector of an element to click on first.
type dashboardView struct{ name, path, loaded, click string }

func views(clusters int) []dashboardView {
	return []dashboardView{
		{"fleet", "/", ".row .name", ""},
		{"grouped", "/?group=env", ".group", ""},
		{"cluster", "/clusters/" + clusterName(unreachable), ".history:has(.entry):has(.chart)", ""},
		{"target", "/targets/platform/" + clusterName(incomplete), ".history:has(.entry):has(.chart)", ""},
		{"changes", "/changes", ".diff", ".change summary"},
		{"commit", "/changes", ".message", ".entry .sha"},
		{"compare", "/compare?left=" + clusterName(clusters-1) + "&right=" + clusterName(unreachable), ".diff", ""},
		{"object", "/compare/object?kind=deploy&namespace=shop&name=web", ".diff", ""},
		{"empty", "/compare", ".empty", ""},
	}
}

// captureAll writes screenshots of every view into dir: wide and narrow, light and dark.
func (s browserSession) captureAll(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, v := range append(views(s.clusters), dashboardView{"sign-in", "/", ".sign-in", "#sign-out"}) {
		if err := s.show(v); err != nil {
			return err
		}
		for size, width := range map[string]int64{"wide": 1440, "narrow": 390} {
			for _, scheme := range []string{"light", "dark"} {
				if err := s.capture(width, 1000, scheme, filepath.Join(dir, fmt.Sprintf("%s-%s-%s.png", v.name, size, scheme))); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s browserSession) show(v dashboardView) error {
	err := s.Open(s.url + v.path)
	if err == nil && v.click != "" {
		err = errors.Join(s.WaitFor("#pulse", "Live"), s.Click(v.click, ""))
	}
	return errors.Join(err, s.WaitFor(v.loaded))
}

// capture writes a screenshot with the given window size and colour scheme. It fails if the page is wider than the window.
func (s browserSession) capture(width, height int64, scheme, path string) error {
	if err := s.Emulate(width, height, scheme); err != nil {
		return err
	}
	needed, err := browser.Evaluate[int64](s.Browser, "scrollTo(0, 0), document.documentElement.scrollWidth")
	if needed > width {
		err = fmt.Errorf("%s needs %d pixels, and has %d", path, needed, width)
	}
	return errors.Join(s.Screenshot(path), err)
}
