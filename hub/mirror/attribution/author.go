package attribution

import (
	"cmp"
	"regexp"
	"strings"
)

// Author is who has made a change. The zero Author means that attribution is off, so no author was looked for.
type Author struct {
	Name, Email string
	// Username is the Kubernetes username. It is empty for Unresolved.
	Username string
	// Impersonator is the user who has impersonated Username, if any.
	Impersonator string
}

// Unresolved is the author of a change that cannot be matched with exactly one request.
var Unresolved = Author{Name: "unknown (attribution unresolved)", Email: "unknown@tideway.invalid"}

// ExtraKeys are the keys in an audit event's user.extra that hold a person's display name and email address.
type ExtraKeys struct{ Name, Email string }

// requestUser is the user as whom a request has acted.
type requestUser struct {
	name, impersonator string
	// extra has the entries of user.extra that some ExtraKeys name.
	extra map[string]string
}

var (
	// validEmail matches the addresses that are safe in the author line of a commit.
	validEmail = regexp.MustCompile(`^[^\s<>@,;:"]+@[\w.-]+$`)
	// unsafeInEmail matches the parts of a username that are replaced when an address is made from it.
	unsafeInEmail = regexp.MustCompile(`[^\w+-]+`)
)

// author returns the name and the address for a commit. A user without a valid address gets one under tideway.invalid.
func (u requestUser) author(keys ExtraKeys) Author {
	a := Author{Name: u.name, Email: u.name, Username: u.name, Impersonator: u.impersonator}
	// The extras of a ServiceAccount or a cluster component are ignored, so that neither can pass for a person.
	if !strings.HasPrefix(u.name, "system:") {
		a.Name = cmp.Or(strings.Trim(u.extra[keys.Name], "<> "), u.name)
		if given := u.extra[keys.Email]; validEmail.MatchString(given) {
			a.Email = given
		}
	}
	if !validEmail.MatchString(a.Email) {
		localPart := strings.Trim(unsafeInEmail.ReplaceAllString(u.name, "."), ".")
		a.Email = cmp.Or(localPart, "user") + "@users.tideway.invalid"
	}
	return a
}

// is reports whether two requests came from the same user, through the same impersonator.
func (u requestUser) is(other requestUser) bool {
	return u.name == other.name && u.impersonator == other.impersonator
}
