package check

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// commit is a commit that the repository has received, whether or not the branch reaches it.
type commit struct {
	id                  string
	parents             []string
	author              string
	authored, committed time.Time
	message             string
	// files is empty for a merge.
	files []fileChange
}

// fileChange has the text of a file before and after a commit. The text of a missing file is empty.
type fileChange struct{ path, before, after string }

// trailers returns the values of a commit's trailers with this key.
func (c commit) trailers(key string) (values []string) {
	for line := range strings.Lines(c.message) {
		if value, ok := strings.CutPrefix(line, key+": "); ok {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

// trailer returns the value of a trailer that a commit has once, or "".
func (c commit) trailer(key string) string { return strings.Join(c.trailers(key), ",") }

// cluster returns the name of the cluster that the hub has made a commit for, or "" for another writer's commit.
func (c commit) cluster() string { return c.trailer("Tideway-Cluster") }

func (c commit) origin() string { return c.trailer("Tideway-Origin") }

// object returns the path of an object's file without its extension, which differs for an encrypted object. It returns "" for
// any other file.
func (f fileChange) object() string {
	name, isYAML := strings.CutSuffix(f.path, ".yaml")
	if !isYAML || strings.HasPrefix(path.Base(name), ".") {
		return ""
	}
	return strings.TrimSuffix(name, ".sops")
}

var labelLine = regexp.MustCompile(`(?m)^ +(` + Life + `|` + Value + `): "?([^"\n]+)`)

// label returns the values of the keys in a document that are named like the label Life or Value.
func label(document, key string) (values []string) {
	for _, match := range labelLine.FindAllStringSubmatch(document, -1) {
		if match[1] == key {
			values = append(values, match[2])
		}
	}
	return values
}

// readCommits returns the commits in the output of git cat-file --batch, by their IDs.
func (c *Checker) readCommits(ctx context.Context, everything string) (map[string]commit, error) {
	var ids strings.Builder
	blobs := map[string]string{}
	for rest := everything; rest != ""; {
		var (
			header, id, kind string
			size             int
		)
		header, rest, _ = strings.Cut(rest, "\n")
		if _, err := fmt.Sscan(header, &id, &kind, &size); err != nil {
			return nil, fmt.Errorf("parse %q: %w", header, err)
		}
		switch kind {
		case "blob":
			blobs[id] = rest[:size]
		case "commit":
			ids.WriteString(id + "\n")
		}
		rest = rest[size+1:]
	}
	commits := map[string]commit{}
	if ids.Len() == 0 {
		return commits, nil
	}
	log, err := c.git(ctx, ids.String(), "log", "--no-walk", "--stdin", "--no-renames", "--raw", "--no-abbrev",
		"--format=%x00%H%x01%P%x01%an%x01%at%x01%ct%x01%B%x01")
	for _, entry := range strings.Split(log, "\x00")[1:] {
		fields := strings.Split(entry, "\x01")
		found := commit{
			id: fields[0], parents: strings.Fields(fields[1]), author: fields[2],
			authored: unixTime(fields[3]), committed: unixTime(fields[4]), message: fields[5],
		}
		for line := range strings.Lines(strings.TrimSpace(fields[6])) {
			// A line has two modes, two blobs, a status and a path.
			words := strings.Fields(line)
			found.files = append(found.files, fileChange{path: words[5], before: blobs[words[2]], after: blobs[words[3]]})
		}
		commits[found.id] = found
	}
	return commits, err
}

func unixTime(text string) time.Time {
	seconds, _ := strconv.ParseInt(text, 10, 64)
	return time.Unix(seconds, 0)
}
