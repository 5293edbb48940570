package drill

import (
	"bytes"
	"encoding/xml"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/cmd/tideway/internal/restore"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/sops"
)

func TestADrillPassesOnlyIfEveryObjectIsProved(t *testing.T) {
	for why, c := range map[string]struct {
		action     restore.StepAction
		finding    restore.FindingType
		decryptErr error
		problems   []string
		want       Result
	}{
		"created":                     {action: restore.Create, want: Restored},
		"left out on purpose":         {action: restore.Skip, want: Restored},
		"something is left to do":     {action: restore.Create, finding: restore.ToDo, want: Restored},
		"refused":                     {action: restore.Fail, want: Failed},
		"created, but a field is not": {action: restore.Create, finding: restore.Missing, want: Failed},
		"not read back":               {action: restore.Create, finding: restore.Unverified, want: Unproven},
		"no key":                      {action: restore.Fail, decryptErr: sops.ErrNoKey, want: Unproven},
		"a damaged encrypted file":    {action: restore.Fail, decryptErr: errors.New("damaged"), want: Failed},
		"a file that cannot be read":  {action: restore.Create, problems: []string{"a.yaml:1: not YAML"}, want: Failed},
	} {
		o := export.NewNamespace("shop")
		o.DecryptErr = c.decryptErr
		plan := &restore.Plan{Steps: []restore.Step{{ObjectRef: diff.RefOf(o.Identity), Action: c.action}}, Problems: c.problems}
		if c.finding != "" {
			plan.Findings = []restore.Finding{{Type: c.finding, ObjectRef: diff.RefOf(o.Identity)}}
		}
		require.Equal(t, c.want, newReport(export.ManifestFolder{Objects: []export.FolderObject{o}}, plan).Result, why)
	}
}

func TestTextFromAFolderStaysTextInJUnit(t *testing.T) {
	const problem = `"/><testcase name="forged"/>.yaml`
	var out bytes.Buffer
	require.NoError(t, Report{Problems: []string{problem}}.WriteJUnit(&out))
	var read junitSuites
	require.NoError(t, xml.Unmarshal(out.Bytes(), &read))
	require.Equal(t, []junitCase{{Class: "files", Name: problem, Failure: &junitMessage{problem}}}, read.Suite.Cases)
	require.Equal(t, 1, read.Suite.Failures)
}
