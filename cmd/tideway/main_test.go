package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/cmd/tideway/internal/register"
	"tideway.dev/tideway/cmd/tideway/internal/restore"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/server/overview"
)

func TestExitStatus(t *testing.T) {
	failure := errors.New("connection refused")
	for _, test := range []struct {
		name, command string
		err           error
		status        int
		failed        bool
	}{
		{"success is 0", "diff", nil, 0, false},
		{"findings are 1, and no failure", "diff", errFindings, 1, false},
		{"a failure of diff must not look like a difference", "diff", failure, 2, true},
		{"a failure of plan must not look like a change", "plan", failure, 2, true},
		{"a failure of status must not look like an unhealthy fleet", "status", failure, 2, true},
		{"a command without findings fails with 1", "join", failure, 1, true},
		{"a blocked rollout is 2, and no failure", "rollout status", errBlocked, 2, false},
		{"a failure of rollout status must not look like a blocked rollout", "rollout status", failure, 1, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			cmd, _, err := rootCommand().Find(strings.Fields(test.command))
			require.NoError(t, err)
			status, failed := exitStatus(cmd, test.err)
			require.Equal(t, test.status, status)
			require.Equal(t, test.failed, failed)
		})
	}
}

// requireBlamesFlag checks that err names the flag in an argument such as --flag=value.
func requireBlamesFlag(t *testing.T, err error, argument string) {
	t.Helper()
	flag, _, _ := strings.Cut(argument, "=")
	require.ErrorContains(t, err, flag)
}

func TestHubFlagsAreValidated(t *testing.T) {
	t.Setenv("CUE_REGISTRY", "")
	for _, test := range []struct {
		name, argument string
		valid          bool
	}{
		{"the shortest attribution grace", "--attribution-grace=2s", true},
		{"the longest attribution grace", "--attribution-grace=1m", true},
		{"an attribution grace that is too short", "--attribution-grace=1s", false},
		{"an attribution grace that is too long", "--attribution-grace=61s", false},
		{"a CommitRequest would be gone before anyone reads it", "--commit-request-ttl=4s", false},
		{"a ServiceAccount by name", "--default-service-account=deployer", true},
		{"a ServiceAccount with a namespace", "--default-service-account=shop/deployer", false},
		{"a shard name that cannot be a label", "--shard=East_1", false},
		{"too little time to render", "--render-timeout=999ms", false},
		{"too little memory to render", "--render-memory=63Mi", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			var flags hubFlags
			cmd := &cobra.Command{}
			flags.addTo(cmd)
			require.NoError(t, cmd.ParseFlags([]string{test.argument}))
			err := flags.parse()
			if test.valid {
				require.NoError(t, err)
			} else {
				requireBlamesFlag(t, err, test.argument)
			}
		})
	}
}

func TestInvalidSelectionsAreRefused(t *testing.T) {
	for name, argument := range map[string]string{
		"a namespace that could leave the folder": "--namespace=../shop",
		"a label selector that does not parse":    "--selector=app in web",
		"an object without a type":                "--only=/web",
	} {
		t.Run(name, func(t *testing.T) {
			var flags selectionFlags
			cmd := &cobra.Command{}
			flags.addTo(cmd, "")
			require.NoError(t, cmd.ParseFlags([]string{argument}))
			_, err := flags.selection()
			requireBlamesFlag(t, err, argument)
		})
	}
}

func TestAKeyGivenAsAPathIsNotEchoed(t *testing.T) {
	const key = "AGE-SECRET-KEY-1NOTAREALKEY"
	flags := selectionFlags{keyFile: key}
	_, err := flags.decrypter()
	require.Error(t, err)
	require.NotContains(t, err.Error(), key)
}

func TestRegistrationFlagsTellUnsetFromFalse(t *testing.T) {
	var (
		settings register.ProviderSettings
		access   register.SpokeAccess
	)
	cmd := &cobra.Command{}
	addRegistrationFlags(cmd, &settings, &access)
	require.NoError(t, cmd.ParseFlags([]string{"--secrets=false", "--wavefront", "--deliver="}))
	cmd.PreRun(cmd, nil)
	require.Equal(t, register.SpokeAccess{Secrets: new(false), Wavefront: new(true), Deliver: []string{}}, access)
	require.Equal(t, register.ProviderSettings{AllowWavefront: new(true), DeliveryNamespaces: []string{}}, settings)
}

func TestOnlyYesConfirms(t *testing.T) {
	for _, c := range []struct {
		input     string
		confirmed bool
	}{{"y\n", true}, {" Yes \n", true}, {"n\n", false}, {"\n", false}, {"", false}} {
		t.Run(fmt.Sprintf("input %q", c.input), func(t *testing.T) {
			cmd := &cobra.Command{}
			cmd.SetContext(t.Context())
			cmd.SetIn(strings.NewReader(c.input))
			cmd.SetErr(io.Discard)
			confirm := addConfirmFlag(cmd)
			require.Equal(t, c.confirmed, confirm("Go on?") == nil)
		})
	}
}

// bodyOf returns the rows of a table below its header, each as one line.
func bodyOf(rows [][]terminal.Cell) []string {
	var lines []string
	for _, row := range rows[1:] {
		var texts []string
		for _, cell := range row {
			texts = append(texts, cell.Text)
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	return lines
}

func TestASummaryHidesNoUpdateAndNoNote(t *testing.T) {
	var steps []restore.Step
	add := func(action restore.StepAction, kind, name, note string) {
		steps = append(steps, restore.Step{ObjectRef: diff.ObjectRef{Kind: kind, Name: name}, Action: action, Note: note})
	}
	add(restore.Create, "ConfigMap", "a", "")
	add(restore.Create, "ConfigMap", "b", "a note")
	add(restore.Create, "ConfigMap", "c", "")
	add(restore.Create, "Secret", "d", "")
	add(restore.Update, "Secret", "e", "")
	add(restore.Update, "Secret", "f", "")
	create, update := string(restore.Create), string(restore.Update)
	require.Equal(t, []string{
		create + "|ConfigMap|(2 objects)|",
		create + "|ConfigMap|b|a note",
		create + "|Secret|d|",
		update + "|Secret|e|",
		update + "|Secret|f|",
	}, bodyOf(stepRows(steps, true)))
	require.Len(t, bodyOf(stepRows(steps, false)), len(steps))
}

func TestClustersShareAReleaseRowOnlyIfVersionAndHealthMatch(t *testing.T) {
	rows := releaseRows([]overview.ReleaseSummary{
		{Application: "shop", Cluster: "east", Version: "1.0.0", Health: overview.Healthy},
		{Application: "shop", Cluster: "north", Version: "1.0.0", Health: overview.Failing},
		{Application: "shop", Cluster: "west", Version: "1.0.0", Health: overview.Healthy},
		{Application: "shop", Cluster: "south", Digest: "sha256:" + strings.Repeat("ab", 32), Health: overview.Healthy},
	})
	healthy, failing := string(overview.Healthy), string(overview.Failing)
	require.Equal(t, []string{
		"shop|" + healthy + "|1.0.0|east, west",
		"shop|" + failing + "|1.0.0|north",
		"shop|" + healthy + "|sha256:abababab|south",
	}, bodyOf(rows))
}
