// Command dashboard times the fleet view in a real browser, and takes pictures of the dashboard.
// The hub and its API server are real. The clusters are not: a fixture writes their statuses and their history.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"tideway.dev/tideway/test/browser"
	"tideway.dev/tideway/test/fleet"
)

func main() {
	clusters := flag.Int("clusters", 1000, "number of ClusterProviders, each with a GitTarget; at least 3")
	screenshots := flag.String("screenshots", "", "directory for a picture of every view: wide and narrow, light and dark")
	cover := flag.String("cover", "", "file for one picture of the fleet view")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := withFleet(ctx, max(*clusters, 3), func(s browserSession) error {
		timings, err := s.TimeFleetView(s.url, s.token, s.clusters)
		for _, timing := range timings {
			fmt.Printf("%d clusters, %s: %s\n", s.clusters, timing.Name, timing)
		}
		if err == nil && *cover != "" {
			err = errors.Join(s.show(views(s.clusters)[0]), s.capture(1360, 760, "light", *cover))
		}
		if err == nil && *screenshots != "" {
			err = s.captureAll(*screenshots)
		}
		return err
	})
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// browserSession is a browser, with the URL of a running dashboard and a token to sign in with.
type browserSession struct {
	*browser.Browser
	url, token string
	clusters   int
}

// withFleet starts a hub with the fixture and a browser, and calls use. It fails if the browser has reported a problem.
func withFleet(ctx context.Context, clusters int, use func(browserSession) error) (err error) {
	dir, err := os.MkdirTemp("", "tideway-dashboard-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary, buildErr := fleet.BuildTideway(ctx, dir)
	chromium, installErr := fleet.Install(ctx, "chromium")
	if err := errors.Join(buildErr, installErr); err != nil {
		return err
	}
	hub, err := fleet.StartHubCluster(ctx, filepath.Join(dir, "hub"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, hub.Stop()) }()
	git, err := fleet.StartGitServer(ctx, dir)
	if err != nil {
		return err
	}
	defer git.Stop()

	token, err := hub.NewViewer(ctx)
	f := fleetFixture{hub: hub, git: git, size: clusters, random: rand.New(rand.NewPCG(1, 1))} //nolint:gosec // The same fleet every time.
	if err := errors.Join(err, f.write(ctx)); err != nil {
		return err
	}
	operator, err := fleet.StartOperator(ctx, binary, hub, dir, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, operator.Stop()) }()
	b, err := browser.Start(chromium)
	if err != nil {
		return err
	}
	defer b.Close()
	defer context.AfterFunc(ctx, b.Close)()
	if err := use(browserSession{Browser: b, url: operator.DashboardURL, token: token, clusters: clusters}); err != nil || len(b.Problems()) == 0 {
		return err
	}
	return fmt.Errorf("the browser reports %q", b.Problems())
}
