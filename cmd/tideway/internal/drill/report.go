package drill

import (
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/cmd/tideway/internal/restore"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/spoke/manifest"
)

// Result is what a drill has shown about one object, or about the whole folder.
type Result string

// The results.
const (
	Restored Result = "Restored"
	Failed   Result = "Failed"
	// Unproven is for an object that the drill could not try, such as a Secret without its key.
	Unproven Result = "Unproven"
	// LeftOut is for an object that no restore brings back, such as one that was being deleted.
	LeftOut Result = "LeftOut"
)

// Report is the outcome of a drill.
type Report struct {
	Source string `json:"source"`
	// Result is Failed if any object has failed or any file cannot be read, and otherwise Unproven if any object is.
	Result  Result         `json:"result"`
	Objects []ObjectResult `json:"objects"`
	// Problems describe the files and documents that cannot be read.
	Problems []string `json:"problems"`
	// Volumes are the disks that a restore would need.
	Volumes []restore.Volume `json:"volumes"`
	// StatusesLeftOut are the custom kinds whose objects come back without their status.
	StatusesLeftOut []string `json:"statusesLeftOut"`
}

// ObjectResult is the outcome for one object. Its message quotes no sensitive value.
type ObjectResult struct {
	diff.ObjectRef
	Result  Result `json:"result"`
	Message string `json:"message,omitempty"`
}

// Count returns the number of objects with a result.
func (r Report) Count(result Result) (n int) {
	for _, o := range r.Objects {
		if o.Result == result {
			n++
		}
	}
	return n
}

func newReport(f export.ManifestFolder, plan *restore.Plan) Report {
	r := Report{Source: plan.Source, Objects: []ObjectResult{}, Problems: plan.Problems, Volumes: plan.Volumes, StatusesLeftOut: plan.StatusesLeftOut}
	unprovable := unprovableObjects(f.Objects)
	findings := map[diff.ObjectRef][]restore.Finding{}
	for _, finding := range plan.Findings {
		findings[finding.ObjectRef] = append(findings[finding.ObjectRef], finding)
	}
	for _, step := range plan.Steps {
		o := resultOf(step, findings[step.ObjectRef])
		if why, isUnprovable := unprovable[step.Identity()]; isUnprovable && o.Result == Failed {
			o.Result, o.Message = Unproven, why
		}
		r.Objects = append(r.Objects, o)
	}
	slices.SortFunc(r.Objects, func(a, b ObjectResult) int { return a.Identity().Compare(b.Identity()) })
	switch {
	case r.Count(Failed)+len(r.Problems) > 0:
		r.Result = Failed
	case r.Count(Unproven) > 0:
		r.Result = Unproven
	default:
		r.Result = Restored
	}
	return r
}

// resultOf returns the outcome of a step that has been applied and verified.
func resultOf(step restore.Step, findings []restore.Finding) ObjectResult {
	o := ObjectResult{ObjectRef: step.ObjectRef, Result: Restored}
	if result, isUnwritten := map[restore.StepAction]Result{restore.Fail: Failed, restore.Skip: LeftOut}[step.Action]; isUnwritten {
		o.Result, o.Message = result, step.Note
	}
	var messages []string
	for _, finding := range findings {
		messages = append(messages, finding.Message)
		if finding.Type == restore.Missing {
			o.Result = Failed
		} else if finding.Type == restore.Unverified && o.Result == Restored {
			o.Result = Unproven
		}
	}
	if o.Message == "" {
		o.Message = strings.Join(messages, "; ")
	}
	return o
}

// unprovableObjects returns the objects that a drill cannot restore although a real restore may, each with the cause.
func unprovableObjects(objects []export.FolderObject) map[manifest.Identity]string {
	aggregated := sets.New[string]()
	for _, o := range objects {
		if o.Kind == "APIService" && manifest.Get[manifest.Fields](o.Fields(), "spec", "service") != nil {
			aggregated.Insert(manifest.Get[string](o.Fields(), "spec", "group"))
		}
	}
	causes := map[manifest.Identity]string{}
	for _, o := range objects {
		if errors.Is(o.DecryptErr, sops.ErrNoKey) || errors.Is(o.DecryptErr, sops.ErrOtherKey) {
			causes[o.Identity] = o.DecryptErr.Error()
		} else if aggregated.Has(o.Group) {
			causes[o.Identity] = "an aggregated API server stores it, and none runs in a drill"
		}
	}
	return causes
}

// The types of a JUnit report.
type (
	junitSuites struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}
	junitSuite struct {
		Name     string      `xml:"name,attr"`
		Tests    int         `xml:"tests,attr"`
		Failures int         `xml:"failures,attr"`
		Skipped  int         `xml:"skipped,attr"`
		Cases    []junitCase `xml:"testcase"`
	}
	junitCase struct {
		Class   string        `xml:"classname,attr"`
		Name    string        `xml:"name,attr"`
		Failure *junitMessage `xml:"failure"`
		Skipped *junitMessage `xml:"skipped"`
	}
	junitMessage struct {
		Message string `xml:"message,attr"`
	}
)

// WriteJUnit writes the report as JUnit XML, with a test case for each object and for each unreadable file.
// An object that is unproven or left out counts as skipped.
func (r Report) WriteJUnit(w io.Writer) error {
	suite := junitSuite{
		Name: r.Source, Tests: len(r.Objects) + len(r.Problems),
		Failures: r.Count(Failed) + len(r.Problems), Skipped: r.Count(Unproven) + r.Count(LeftOut),
	}
	for _, o := range r.Objects {
		c := junitCase{Class: o.Identity().GroupKind.String(), Name: o.String()}
		if o.Result == Failed {
			c.Failure = &junitMessage{o.Message}
		} else if o.Result != Restored {
			c.Skipped = &junitMessage{o.Message}
		}
		suite.Cases = append(suite.Cases, c)
	}
	for _, problem := range r.Problems {
		suite.Cases = append(suite.Cases, junitCase{Class: "files", Name: problem, Failure: &junitMessage{problem}})
	}
	text, err := xml.MarshalIndent(junitSuites{Suite: suite}, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}
