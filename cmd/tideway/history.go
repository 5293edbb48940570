package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/server/dashboard"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/phrase"
)

// maxChangesListed is how many changes of one commit the default table lists. The other formats, and --patch, show all changes.
const maxChangesListed = 10

type historyFlags struct {
	history.Query
	hub                                   kubeconfigFlags
	cluster, selector, since, until, from string
	actor, dashboard, caFile              string
	sensitive                             []string
	// remark says that the question reaches beyond what the clone knows.
	remark string
}

func historyCommand() *cobra.Command {
	var f historyFlags
	cmd := &cobra.Command{
		Use:   "history [TYPE[/NAME]]",
		Short: "Show who has changed what, and when",
		Long: "History reads the Git clone that you are in, and lists each change at the time at which it was made.\n" +
			"It warns of gaps in the record, and of unpushed changes if your kubeconfig reaches the hub.\n" +
			"With --dashboard it asks the hub instead, and signs in with $TIDEWAY_TOKEN or your kubeconfig's token.\n" +
			"The exit status is 0 if the whole history could be read, 1 if a part could not, and 2 if nothing could.",
		Example: "  tideway history --since 1h\n  tideway history deploy/web -n shop --cluster east --patch\n" +
			"  tideway history -l env=prod --dashboard https://tideway.example.com",
		Args:              cobra.MaximumNArgs(1),
		Annotations:       map[string]string{reportsFindings: ""},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f.hub.addTo(cmd, "the hub cluster")
	output := addOutputFlag(cmd, "wide")
	flags := cmd.Flags()
	flags.StringVar(&f.cluster, "cluster", "", "only this cluster")
	flags.StringVarP(&f.selector, "selector", "l", "", "only the clusters with these labels; it needs --dashboard")
	flags.StringSliceVarP(&f.Namespaces, "namespace", "n", nil, "only these namespaces of the clusters")
	flags.BoolP("all-namespaces", "A", false, "all namespaces, as is the default")
	flags.StringVar(&f.Author, "author", "", "only the authors whose name or email address contains this text")
	flags.StringVar(&f.actor, "actor", "", "only the changes of one kind of writer: manual, delivered, controller or unknown")
	flags.BoolVar(&f.Exposed, "exposed", false, "only the changes that have written a credential in the clear; it needs a clone")
	flags.StringVar(&f.since, "since", "", "only from this time on, such as 1h, 2d or 2026-03-01T14:30:00Z")
	flags.StringVar(&f.until, "until", "", "only up to this time")
	flags.IntVar(&f.Limit, "limit", 100, "the most commits to show; 0 shows all")
	flags.BoolVarP(&f.Diffs, "patch", "p", false, "show the diffs")
	flags.StringVar(&f.from, "from", "", "a clone, or a folder in one (default: the current directory)")
	flags.StringVar(&f.dashboard, "dashboard", os.Getenv("TIDEWAY_DASHBOARD"),
		"URL of the hub's dashboard; $TIDEWAY_DASHBOARD sets the default")
	flags.StringVar(&f.caFile, "dashboard-ca-file", "", "CA of the dashboard (default: the system's)")
	addSensitiveFlag(cmd, &f.sensitive)
	completeFlag(cmd, "cluster", f.hub.clusters)
	completeFlag(cmd, "actor", func() []string { return []string{"manual", "delivered", "controller", "unknown"} })
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
	cmd.MarkFlagsMutuallyExclusive("from", "dashboard")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f.MaxChanges = math.MaxInt
		if output.name == "" && !f.Diffs {
			f.MaxChanges = maxChangesListed
		}
		f.Patterns = []diff.Pattern{diff.ParsePattern(cmp.Or(args...))}
		page, err := f.search(cmd.Context())
		if err != nil {
			return err
		}
		// The command cannot fetch a next page, so the token for that page stays out of the JSON.
		more := page.Continue != ""
		page.Continue = ""
		printTable := func(out terminal.Output) { printHistory(out, page.Items, f.Diffs, output.name == "wide") }
		if err := printAs(output, cmd.OutOrStdout(), page, printTable); err != nil {
			return err
		}
		if len(page.Items) == 0 {
			cmd.PrintErrln("No changes found.")
		} else if more {
			cmd.PrintErrf("These are the last %d commits: --limit shows more.\n", len(page.Items))
		}
		warn(cmd, slices.Concat(page.Warnings, page.Notes))
		remark(cmd, f.remark)
		if len(page.ReadFailures()) > 0 {
			return errFindings
		}
		return nil
	}
	return cmd
}

// search validates the flags, and runs the query against a local clone or the hub's dashboard.
// --from wins over a dashboard that $TIDEWAY_DASHBOARD names.
func (f *historyFlags) search(ctx context.Context) (page history.Page, err error) {
	if f.Limit < 0 {
		return page, errors.New("--limit must not be negative")
	}
	f.Limit = cmp.Or(f.Limit, math.MaxInt)
	f.Actor, err = history.ParseActor(f.actor)
	if err != nil {
		return page, fmt.Errorf("--actor: %w", err)
	}
	f.Since, err = parseTime("--since", f.since)
	if err != nil {
		return page, err
	}
	f.Until, err = parseTime("--until", f.until)
	if err != nil {
		return page, err
	}
	if !f.Until.IsZero() && f.Until.Before(f.Since) {
		return page, errors.New("--until is earlier than --since: swap them")
	}
	if f.dashboard == "" || f.from != "" {
		return f.searchClone(ctx)
	}
	if f.Exposed {
		return page, errors.New("--exposed reads every commit, which needs a clone: name one with --from")
	}
	credentials := &rest.Config{BearerToken: strings.TrimSpace(os.Getenv("TIDEWAY_TOKEN"))}
	if credentials.BearerToken == "" {
		credentials, err = f.hub.load("")
		if err != nil {
			return page, err
		}
	}
	hub, err := dashboard.NewClient(f.dashboard, f.caFile, credentials)
	if err != nil {
		return page, err
	}
	return hub.History(ctx, f.cluster, f.selector, f.Query)
}

// parseTime parses the value of --since or --until. An empty value is not an error: it means no limit.
func parseTime(flag, text string) (time.Time, error) {
	t, err := moment.Parse(text, time.Now())
	if err != nil && text != "" {
		return t, fmt.Errorf("%s: %w", flag, err)
	}
	return t, nil
}

func (f *historyFlags) searchClone(ctx context.Context) (page history.Page, _ error) {
	if f.selector != "" {
		return page, errors.New("a clone does not have the clusters' labels: use --selector with --dashboard")
	}
	sensitive, err := parseSensitive(f.sensitive)
	if err != nil {
		return page, err
	}
	// A search makes much garbage and keeps little, so collecting less often saves time for a few dozen MiB.
	defer debug.SetGCPercent(debug.SetGCPercent(250))
	clone, err := history.OpenClone(cmp.Or(f.from, "."), f.cluster, sensitive)
	if err != nil {
		return page, fmt.Errorf("%w; or ask the hub with --dashboard", err)
	}
	defer clone.Close()
	if len(clone.Folders) == 0 {
		return page, fmt.Errorf("no folder here mirrors cluster %q", f.cluster)
	}
	location, err := git.Locate(clone.Name)
	if err != nil {
		return page, err
	}
	freshness := history.FreshnessOf(location, clone.Log)
	fleet, hubErr := askHub(ctx, f.hub, clone.Targets())
	branch := clone.Branch
	branch.Statuses, err = statusesOf(fleet, clone, freshness.Upstream.Branch)
	if err != nil {
		return page, err
	}

	page, err = history.Search(ctx, []history.Branch{branch}, f.Query)
	if len(page.Shallow) > 0 || len(page.Skipped) > 0 {
		page.Warnings = append(page.Warnings, "the clone lacks the earlier commits: run git fetch --unshallow")
	}
	page.Notes = append(page.Notes, freshness.Warnings(branch)...)
	if hubErr != nil && f.hub.given() {
		page.Notes = append(page.Notes, "the hub cannot be asked for what is not in Git yet: "+phrase.Cause(hubErr))
	}
	if len(branch.Statuses) == 0 {
		f.remark = freshness.Remark(f.Since, cmp.Or(f.Until, time.Now()))
	}
	return page, err
}
