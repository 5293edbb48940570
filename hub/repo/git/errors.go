package git

import (
	"errors"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"tideway.dev/tideway/internal/phrase"
)

// HostError is a failed request to a Git host. Its message holds no credential, so it may be shown to users.
type HostError struct {
	Message string
	// Denied is true if the host has answered, and does not accept these credentials for this repository.
	Denied bool
	// Rejected is true if the host has received a push and refused it.
	Rejected bool
	// Protected is true if the host seems to refuse every push to the branch.
	Protected bool
	// RetryAfter is how long the host asks clients to wait before their next request.
	RetryAfter time.Duration

	// output is what the host printed when it refused a push, before that was shortened to one line for Message.
	output string
}

func (e *HostError) Error() string { return e.Message }

// AsHostError returns a copy of the HostError in err's chain, or the zero HostError if there is none.
func AsHostError(err error) HostError {
	if hostErr, ok := errors.AsType[*HostError](err); ok {
		return *hostErr
	}
	return HostError{}
}

// describeError turns an error into a HostError that reads "cannot <verb> <URL>: <cause>".
// It masks the password and the token, which a host may echo in its answer.
func (a RepoAccess) describeError(verb string, err error) error {
	if unexpected, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		err = unexpected.Err
	}
	explained := AsHostError(err)
	if explained.Message == "" {
		explained.Message = phrase.Cause(err)
	}
	explained.Message = a.Credentials.Mask(explained.Message)
	explained.Message = "cannot " + verb + " " + a.URL.String() + ": " + explained.Message
	return &explained
}
