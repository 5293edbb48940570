package githost

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/phrase"
)

// maxQuoted is how many bytes of a host's explanation a message may quote.
const maxQuoted = 300

// rights says what the credentials need on each type of host.
var rights = map[v1alpha1.GitHostType]string{
	v1alpha1.GitHub: "give the token or the App read and write on Pull requests",
	v1alpha1.GitLab: "give the token the scope api, and at least the role Developer",
	v1alpha1.Gitea:  "give the token the scopes write:repository and write:issue, and its user write access",
}

// failure is a request that was not served. The Client turns it into a *git.HostError.
type failure struct {
	message string
	// status is zero if the request got no answer that can be used.
	status int
	// explanation is what the host has said about a request that it refused.
	explanation string
	retryAfter  time.Duration
}

func (f *failure) Error() string { return f.message }

// asFailure returns a copy of the failure in err's chain, or the zero failure if there is none.
func asFailure(err error) failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return *f
	}
	return failure{}
}

// hasStatus reports whether the host has refused a request with one of the statuses, and not for a rate limit.
func hasStatus(err error, statuses ...int) bool {
	f := asFailure(err)
	return f.retryAfter == 0 && slices.Contains(statuses, f.status)
}

// isRefusal reports whether the host has refused a request in a way that a repetition will not change.
func isRefusal(err error) bool {
	f := asFailure(err)
	return f.retryAfter == 0 && f.status/100 == 4 && f.status != http.StatusUnauthorized && f.status != http.StatusRequestTimeout
}

// explains reports whether the host's explanation of a refusal has a word, which is given in lower case.
func explains(err error, word string) bool {
	return strings.Contains(strings.ToLower(asFailure(err).explanation), word)
}

// isRateLimit reports whether an answer refuses a request only for now. GitHub answers 403 both to a missing right and at
// a rate limit, and its secondary limits may come without any header.
func isRateLimit(got answer) bool {
	if got.status == http.StatusForbidden {
		text := strings.ToLower(explanation(got.body))
		return got.pause > 0 || strings.Contains(text, "rate limit") || strings.Contains(text, "abuse detection")
	}
	return got.status == http.StatusTooManyRequests || (got.status == http.StatusServiceUnavailable && got.pause > 0)
}

func rateLimited(status int, pause time.Duration) *failure {
	return &failure{message: "the host's rate limit is reached; waiting as it asks", status: status, retryAfter: pause}
}

func notAnAPI() *failure {
	return &failure{message: "the answer is not that of the host's API; check spec.host.type and spec.host.apiURL"}
}

// refusal describes an answer whose status is 300 or above. A tenant chooses the address, and must not get to read from any
// server that the hub can reach. So refusal quotes only the message of a JSON error, and only where hosts explain a refusal.
func refusal(hostType v1alpha1.GitHostType, got answer, credentials git.Credentials) *failure {
	f := &failure{status: got.status, message: fmt.Sprintf("the host answers HTTP %d %s", got.status, http.StatusText(got.status))}
	switch got.status {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusConflict, http.StatusUnprocessableEntity, http.StatusLocked:
		f.explanation = phrase.Cut(phrase.Line(credentials.Mask(explanation(got.body))), maxQuoted)
	}
	if f.explanation != "" {
		f.message += " (" + f.explanation + ")"
	}
	switch {
	case got.status < http.StatusBadRequest:
		f.message += "; the hub does not take credentials to another address: set spec.host.apiURL to the API's own address"
	case got.status == http.StatusUnauthorized:
		f.message += "; check the token in the Secret that spec.host.secretRef, or else spec.secretRef, names"
	case got.status == http.StatusForbidden:
		f.message += "; " + rights[hostType]
	case got.status == http.StatusNotFound:
		f.message += "; check spec.host.type and spec.host.apiURL, that the repository has pull requests turned on, and " + rights[hostType]
	}
	return f
}

// explanation returns the text of an error in the JSON of any of the hosts, or "" for any other body.
func explanation(body []byte) string {
	var parsed struct {
		Message     json.RawMessage   `json:"message"`
		Errors      []json.RawMessage `json:"errors"`
		Error       string            `json:"error"`
		Description string            `json:"error_description"`
	}
	// A field of another type is left empty, and does not keep the others from being decoded.
	_ = json.Unmarshal(body, &parsed)
	parts := []string{sentence(parsed.Message), parsed.Error, parsed.Description}
	for _, detail := range parsed.Errors {
		parts = append(parts, sentence(detail))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

// sentence returns the text of a JSON string, of a list of strings, or of an object's message. It returns any other value as it
// is, such as GitLab's map from fields to their errors.
func sentence(value json.RawMessage) string {
	var text string
	var list []string
	var object struct{ Message string }
	switch {
	case json.Unmarshal(value, &text) == nil:
		return text
	case json.Unmarshal(value, &list) == nil:
		return strings.Join(list, "; ")
	case json.Unmarshal(value, &object) == nil && object.Message != "":
		return object.Message
	default:
		return string(value)
	}
}
