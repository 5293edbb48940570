package git

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"tideway.dev/tideway/hub/repo/commitmsg"
)

// readLogCommit reads a commit, and returns ErrNotFetched if the commit is missing.
func readLogCommit(from objectReader, id ID) (LogCommit, error) {
	if !from.has(id) {
		return LogCommit{}, ErrNotFetched
	}
	o, err := from.get(id)
	if err != nil {
		return LogCommit{}, err
	}
	return parseLogCommit(o)
}

// parseLogCommit decodes the fields that a Log needs, several times faster than go-git decodes a whole commit.
func parseLogCommit(o rawObject) (LogCommit, error) {
	c := LogCommit{ID: o.id}
	var headers string
	headers, c.Message, _ = strings.Cut(string(o.data), "\n\n")
	// take removes the next header if it has the key. As in Git, a header that is out of its place does not count.
	take := func(key string) (value string, found bool) {
		rest, found := strings.CutPrefix(headers, key)
		if found {
			value, headers, _ = strings.Cut(rest, "\n")
		}
		return value, found
	}
	tree, _ := take("tree ")
	valid := o.kind == plumbing.CommitObject && decodeID(&c.tree, tree)
	for parent, found := take("parent "); found; parent, found = take("parent ") {
		var id ID
		valid = valid && decodeID(&id, parent)
		c.parents = append(c.parents, id)
	}
	if !valid {
		return LogCommit{}, fmt.Errorf("the commit %s is not in Git's format", o.id)
	}
	author, _ := take("author ")
	committer, _ := take("committer ")
	c.Author, c.Authored = parseSignature(author)
	c.Committer, c.Committed = parseSignature(committer)
	c.parent = cmp.Or(c.parents...)
	// A hub never merges, but a host may copy a commit's message into the message of a merge.
	c.ByTideway = len(c.parents) < 2 && commitmsg.IsOriginal(c.Message, c.Committed)
	return c, nil
}

// decodeID sets id from its text, and reports whether the text is an ID.
func decodeID(id *ID, text string) bool {
	if len(text) != hex.EncodedLen(len(id)) {
		return false
	}
	_, err := hex.Decode(id[:], []byte(text))
	return err == nil
}

// parseSignature reads "NAME <ADDRESS> SECONDS ZONE". A part that is malformed stays zero.
func parseSignature(text string) (who CommitIdentity, when time.Time) {
	start, end := strings.LastIndexByte(text, '<'), strings.LastIndexByte(text, '>')
	if start < 0 || end < start {
		return who, when
	}
	who = CommitIdentity{Name: strings.Trim(text[:start], " "), Email: text[start+1 : end]}
	secondsText, _, _ := strings.Cut(text[min(end+2, len(text)):], " ")
	if seconds, err := strconv.ParseInt(secondsText, 10, 64); err == nil {
		when = time.Unix(seconds, 0).UTC()
	}
	return who, when
}
