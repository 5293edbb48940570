package proposal

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
)

// maxSlug is the length of a name within the name of a branch.
const maxSlug = 40

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// BranchPrefix is what the names of all of one target's branches start with, and those of no other target.
type BranchPrefix string

// NewBranchPrefix returns the prefix of a target that proposes a cluster's changes for a folder on the branch base.
// The prefix is no directory that people would give to a branch of their own, because Git cannot have both "a" and "a/b".
func NewBranchPrefix(target types.NamespacedName, cluster, base, folder string) BranchPrefix {
	return BranchPrefix("tideway-" + slug(target.Name) + "-" + shortHash(8, target.String(), cluster, base, folder) + "/")
}

// Owner is what the names of the branches for one author's changes start with.
type Owner string

// stampLength is the length of the time at the end of a branch's name.
const stampLength = len("20060102-150405000")

// OwnerFor returns the Owner for a user's changes. user is empty for the changes whose author is not known.
func (p BranchPrefix) OwnerFor(user string) Owner {
	if user == "" {
		return Owner(p + "changes--")
	}
	name, _, _ := strings.Cut(user, "@")
	return Owner(string(p) + slug(name) + "-" + shortHash(8, user) + "-")
}

// NewBranch returns the name for a new branch. No name is used twice, so that a new commit never lands on the branch of
// a pull request that has ended.
func (o Owner) NewBranch(now time.Time) string {
	return string(o) + strings.Replace(now.UTC().Format("20060102-150405.000"), ".", "", 1)
}

// OwnerOf returns the Owner whose NewBranch has made a name.
func OwnerOf(branch string) Owner { return Owner(branch[:max(len(branch)-stampLength, 0)]) }

// slug returns the letters and digits of a name, with single dashes between them.
func slug(name string) string {
	name = notInSlug.ReplaceAllString(strings.ToLower(name), "-")
	if trimmed := strings.Trim(name[:min(len(name), maxSlug)], "-"); trimmed != "" {
		return trimmed
	}
	return "x"
}

func shortHash(length int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])[:length]
}

// StartsBranch reports whether a commit is the hub's first on a branch.
func StartsBranch(commit git.LogCommit, branch string) bool {
	_, trailers := commitmsg.Split(commit.Message)
	return trailers.Branch == commitmsg.BranchPosition{Name: branch, Number: 1}
}

const mergeTrailer = "\n\nTideway-Updates-Branch: "

// MergeMessage returns the message of the commit that merges the base into a branch.
func MergeMessage(base, branch string) string {
	return "Merge branch '" + githost.Plain(base) + "' into " + branch + mergeTrailer + branch + "\n"
}

// IsMergeInto reports whether a commit has the MergeMessage of a branch.
func IsMergeInto(commit git.LogCommit, branch string) bool {
	return strings.HasSuffix(commit.Message, mergeTrailer+branch+"\n")
}
