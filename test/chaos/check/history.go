package check

import (
	"context"
	"encoding/base64"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"
)

// WorkloadRecord is the workload's record of what it has done, against which the history is checked.
type WorkloadRecord struct {
	// Ended maps an object's Life label to the earliest time at which the object may have been deleted.
	Ended map[string]time.Time
	// Foreign maps the ID of each commit by another writer to the file that the commit added.
	Foreign map[string]string
	Merges  []Merge
	States  []State
	// Gaps are those in the statuses of the GitTargets.
	Gaps []Gap
}

// History checks every Git object that the repository has ever received, whether or not the branch still reaches it.
func (c *Checker) History(ctx context.Context, record WorkloadRecord) error {
	everything, err := c.git(ctx, "", "cat-file", "--batch-all-objects", "--batch")
	if err != nil {
		return err
	}
	commits, err := c.readCommits(ctx, everything)
	if err != nil {
		return err
	}
	errs := []error{NoSecret("Git", everything), deletes(commits, record), changes(commits, record), c.merges(ctx, commits, record)}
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

// NoSecret returns an error if text contains a Secret's value or another credential, in the clear or in base64. The argument
// where names the text in the error.
func NoSecret(where, text string) (err error) {
	for marker, promise := range map[string]Promise{Secret: KeepsSecrets, Credential: KeepsCredentials} {
		if strings.Contains(text, marker) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(marker))) {
			err = errors.Join(err, broken(promise, "%s has a value", where))
		}
	}
	return err
}

// deletes fails for a commit that removes the file of an object before that object was deleted. A commit may move an object
// between its plain and its encrypted file.
func deletes(commits map[string]commit, record WorkloadRecord) (err error) {
	for _, c := range commits {
		for _, file := range c.files {
			kept := slices.ContainsFunc(c.files, func(other fileChange) bool { return other.object() == file.object() && other.after != "" })
			if kept {
				continue
			}
			for _, life := range label(file.before, Life) {
				if ended, ok := record.Ended[life]; !ok || c.committed.Unix() < ended.Unix() {
					err = errors.Join(err, broken(KeepsObjects, "%s removes %s", c.id, life))
				}
			}
		}
	}
	return err
}
