package check

import (
	"context"
	"encoding/base64"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// WorkloadRecord is the workload's record of what it has done, against which the history is checked.
type WorkloadRecord struct {
	// Ended maps an object's Life label to the earliest time at which the object may have been deleted.
	Ended map[string]time.Time
	// Foreign maps the ID of each commit by another writer to the file that the commit added.
	Foreign map[string]string
}

// History checks every Git object that the repository has ever received, whether or not the branch still reaches it.
func (c *Checker) History(ctx context.Context, record WorkloadRecord) error {
	everything, err := c.git(ctx, "", "cat-file", "--batch-all-objects", "--batch")
	if err != nil {
		return err
	}
	errs := []error{NoSecret("Git", everything), c.deletes(ctx, everything, record)}
	if value := regexp.MustCompile(Denied + `\S*`).FindString(everything); value != "" {
		errs = append(errs, broken(KeepsPolicy, "Git has %s", value))
	}
	for commit, file := range record.Foreign {
		_, lost := c.git(ctx, "", "merge-base", "--is-ancestor", commit, "main")
		if _, changed := c.git(ctx, "", "diff", "--quiet", commit, "main", "--", file); lost != nil || changed != nil {
			errs = append(errs, broken(KeepsOthers, "%s, or its file %s, is gone", commit, file))
		}
	}
	if _, err := c.git(ctx, "", "fsck", "--strict", "--no-dangling"); err != nil {
		errs = append(errs, broken(KeepsGitValid, "%.300s", err.Error()))
	}
	return errors.Join(errs...)
}

// NoSecret returns an error if text contains a Secret's value, in the clear or in base64. The argument where names the text in
// the error.
func NoSecret(where, text string) error {
	if strings.Contains(text, Secret) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(Secret))) {
		return broken(KeepsSecrets, "%s has a value", where)
	}
	return nil
}

var (
	commitHeader = regexp.MustCompile(`(?m)^([0-9a-f]{40}) commit \d+$`)
	removedLife  = regexp.MustCompile(`(?m)^- +` + Life + `: "?([^"\n]+)`)
)

// deletes fails for a commit that removes the file of an object before that object was deleted.
func (c *Checker) deletes(ctx context.Context, everything string, record WorkloadRecord) (err error) {
	var commits strings.Builder
	for _, header := range commitHeader.FindAllStringSubmatch(everything, -1) {
		commits.WriteString(header[1] + "\n")
	}
	log, err := c.git(ctx, commits.String(), "log", "--no-walk", "--stdin", "--no-renames", "--diff-filter=D", "--patch", "--format=%x00%H %ct")
	for _, entry := range strings.Split(log, "\x00")[1:] {
		header := strings.Fields(entry)
		committed, _ := strconv.ParseInt(header[1], 10, 64)
		for _, life := range removedLife.FindAllStringSubmatch(entry, -1) {
			if ended, ok := record.Ended[life[1]]; !ok || committed < ended.Unix() {
				err = errors.Join(err, broken(KeepsObjects, "%s removes %s", header[0], life[1]))
			}
		}
	}
	return err
}
