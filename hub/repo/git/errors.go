package git

import (
	"errors"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"tideway.dev/tideway/internal/phrase"
)

// HostError is a failed exchange with a Git host. Its message is safe to show.
type HostError struct {
	Message string
	// Denied is true if the host answered, and does not accept these credentials for this repository.
	Denied bool
	// Rejected is true if the host received a push and turned it down.
	Rejected bool
	// Protected is true if it seems to turn down every push to the branch.
	Protected bool
	// output is what the host printed, whole.
	output string
	// RetryAfter is how long the host asks to be left alone.
	RetryAfter time.Duration
}

func (e *HostError) Error() string { return e.Message }

// AsHostError returns the HostError in err's chain, or a zero one.
func AsHostError(err error) HostError {
	if hostErr, ok := errors.AsType[*HostError](err); ok {
		return *hostErr
	}
	return HostError{}
}

// describeError puts an error from go-git into words for users, without the secrets that a host may echo.
func (a Access) describeError(verb string, err error) error {
	if unexpected, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		err = unexpected.Err
	}
	explained := AsHostError(err)
	if explained.Message == "" {
		explained.Message = phrase.Cause(err)
	}
	for _, secret := range a.Credentials.secrets() {
		explained.Message = strings.ReplaceAll(explained.Message, secret, "***")
	}
	explained.Message = "cannot " + verb + " " + a.URL.String() + ": " + explained.Message
	return &explained
}
