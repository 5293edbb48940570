// Package githost opens, finds and closes pull requests through the APIs of GitHub, GitLab and Gitea.
// It only ever returns pull requests whose branch is in the repository itself, so a fork cannot pass for the hub.
package githost

import "context"

// State says how far a pull request has come.
type State string

// The states of a pull request.
const (
	Open   State = "open"
	Merged State = "merged"
	// Closed is for a pull request that was closed without a merge.
	Closed State = "closed"
)

// PullRequest is a pull request, or one of GitLab's merge requests, as the host has it.
type PullRequest struct {
	Number int64
	// URL is the address of the web page. Its scheme is http or https.
	URL   string
	State State
	// Title lacks any prefix with which the host marks a draft.
	Title, Body string
	// Branch has the changes, and Base is the branch that they are proposed for.
	Branch, Base string
}

// NewPullRequest describes a pull request to open.
type NewPullRequest struct {
	Branch, Base      string
	Title, Body       string
	Labels, Reviewers []string
	Draft             bool
}

// Client is the API of one repository. A failed request is a *git.HostError, whose message holds no credential.
// A Client is safe for concurrent use, and sends no request during a pause that the host has asked for.
type Client interface {
	// Check tests that the credentials reach the repository's pull requests. It remembers a success for some minutes.
	Check(ctx context.Context) error
	// Get returns a pull request by its number, and false if there is none.
	Get(ctx context.Context, number int64) (PullRequest, bool, error)
	// Find returns the pull request of a branch in any state, and false if there certainly is none.
	// Among several, it prefers an open one, and then the newest.
	Find(ctx context.Context, base, branch string) (PullRequest, bool, error)
	// Finished returns the merged and the closed pull requests whose branches start with a prefix, also if those branches
	// have been deleted. It searches only the repository's 500 most recently updated ones.
	Finished(ctx context.Context, base, branchPrefix string) ([]PullRequest, error)
	// Open opens a pull request, or returns the open one that the branch has already. A label or a reviewer that the host
	// does not accept is no failure: warnings has a sentence for each.
	Open(ctx context.Context, request NewPullRequest) (_ PullRequest, warnings []string, _ error)
	// Update replaces the title and the body. A draft stays a draft.
	Update(ctx context.Context, number int64, title, body string) error
	// Comment adds a comment.
	Comment(ctx context.Context, number int64, text string) error
	// Close closes a pull request without merging it.
	Close(ctx context.Context, number int64) error
}
