package check

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
)

// Merge is a merge by another writer, which has added no object. Before is the tip of the branch that the writer has merged in.
type Merge struct{ Before, After string }

// listedCommit is the part of an entry of tideway history that no merge may change.
type listedCommit struct {
	Commit, Cluster, Author, By, Time, ChangedAt string
	Changes                                      json.RawMessage
}

// listAt returns the entries that tideway history lists at a commit, or nil if the command fails.
func (c *Checker) listAt(commit string) []listedCommit {
	var page struct{ Items []listedCommit }
	if err := json.Unmarshal([]byte(c.List(commit)), &page); err != nil {
		return nil
	}
	return page.Items
}

// merges fails if tideway history lists anything else after a merge than before it. At the tip of the branch, it also requires
// an entry under its own author for each commit that the hub has made from events, and none for another writer's commit.
func (c *Checker) merges(ctx context.Context, commits map[string]commit, record WorkloadRecord) (err error) {
	for _, merge := range record.Merges {
		if before, after := c.listAt(merge.Before), c.listAt(merge.After); !reflect.DeepEqual(before, after) {
			err = errors.Join(err, broken(IgnoresMerges,
				"the %d entries after the merge %s differ from the %d before it", len(after), merge.After, len(before)))
		}
	}
	reachable, gitErr := c.git(ctx, "", "rev-list", "main")
	if gitErr != nil {
		return errors.Join(err, gitErr)
	}
	ids := strings.Fields(reachable)
	authors := map[string]string{}
	for _, entry := range c.listAt(ids[0]) {
		authors[entry.Commit] = entry.Author
	}
	for _, id := range ids {
		commit := commits[id]
		author, listed := authors[id]
		changesObject := slices.ContainsFunc(commit.files, func(f fileChange) bool { return f.object() != "" })
		switch {
		case commit.cluster() == "" && listed:
			err = errors.Join(err, broken(IgnoresMerges, "%s is listed, although it is another writer's and changes no object", id))
		case commit.origin() == "event" && changesObject && author != commit.author:
			err = errors.Join(err, broken(IgnoresMerges, "%s is by %q, and is listed as by %q", id, commit.author, author))
		}
	}
	return err
}
