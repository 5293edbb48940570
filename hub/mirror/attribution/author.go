package attribution

import (
	"cmp"
	"regexp"
	"strings"
)

// Author is who has made a change. The zero Author stands for a change that nobody was looked for.
type Author struct {
	Name, Email string
	// Username is empty for Unresolved.
	Username string
	// Impersonator is who has acted as Username, if anyone has.
	Impersonator string
}

// Unresolved is the author of a change that no request is known to have made.
var Unresolved = Author{Name: "unknown (attribution unresolved)", Email: "unknown@tideway.invalid"}

// Keys say where in user.extra a person's name and address are.
type Keys struct{ Name, Email string }

// requestUser is who a request has acted as.
type requestUser struct {
	name, impersonator string
	extra              map[string]string
}

var (
	address     = regexp.MustCompile(`^[^\s<>@,;:"]+@[\w.-]+$`)
	unaddressed = regexp.MustCompile(`[^\w+-]+`)
)

func (u requestUser) author(keys Keys) Author {
	a := Author{Name: u.name, Email: u.name, Username: u.name, Impersonator: u.impersonator}
	// A ServiceAccount or a part of the cluster never passes for a person.
	if !strings.HasPrefix(u.name, "system:") {
		a.Name = cmp.Or(strings.Trim(u.extra[keys.Name], "<> "), u.name)
		if given := u.extra[keys.Email]; address.MatchString(given) {
			a.Email = given
		}
	}
	if !address.MatchString(a.Email) {
		a.Email = cmp.Or(strings.Trim(unaddressed.ReplaceAllString(u.name, "."), "."), "user") + "@users.tideway.invalid"
	}
	return a
}
