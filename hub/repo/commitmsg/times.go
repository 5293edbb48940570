package commitmsg

import (
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/spoke/manifest"
)

// Gap is a time at which the hub did not see a cluster, or some of its types. A change that was made and undone during
// a gap is not in the record.
type Gap struct {
	From, To time.Time
	// Reason is one word, as in a GitTarget's status.gaps.
	Reason string
}

// String returns the value of the gap's trailer, such as "2026-03-01T05:15:38Z/2026-03-01T05:17:02Z HubStopped".
func (g Gap) String() string {
	return moment.Format(g.From) + "/" + moment.Format(g.To) + " " + g.Reason
}

func parseGap(value string) (Gap, bool) {
	interval, reason, _ := strings.Cut(value, " ")
	from, to, ok := parseInterval(interval)
	return Gap{From: from, To: to, Reason: reason}, ok
}

// ChangeTime says when an object was changed, to the second.
type ChangeTime struct {
	Object manifest.Identity
	// Last is when the object reached the state that the commit has. First is earlier if the commit combines several edits
	// of the object, or if the change is only known to lie between the two times.
	First, Last time.Time
}

// String returns the value of the change's trailer, such as "2026-03-01T05:15:38Z Deployment.apps shop/web".
func (c ChangeTime) String() string {
	when := moment.Format(c.Last)
	if first := moment.Format(c.First); first != when {
		when = first + "/" + when
	}
	name := url.PathEscape(c.Object.Name)
	if c.Object.Namespace != "" {
		name = url.PathEscape(c.Object.Namespace) + "/" + name
	}
	// A Git host would take a name that starts with "@" for a mention.
	return when + " " + url.PathEscape(c.Object.GroupKind.String()) + " " + strings.ReplaceAll(name, "@", "%40")
}

func parseChangeTime(value string) (ChangeTime, bool) {
	words := strings.Fields(value)
	if len(words) != 3 {
		return ChangeTime{}, false
	}
	first, last, ok := parseInterval(words[0])
	namespace, name, namespaced := strings.Cut(words[2], "/")
	if !namespaced {
		namespace, name = "", namespace
	}
	// A part that does not unescape becomes empty, and then names no object.
	kind, _ := url.PathUnescape(words[1])
	namespace, _ = url.PathUnescape(namespace)
	name, _ = url.PathUnescape(name)
	object := manifest.Identity{GroupKind: schema.ParseGroupKind(kind), Namespace: namespace, Name: name}
	return ChangeTime{Object: object, First: first, Last: last}, ok
}

// parseInterval reads one time, or two times with a slash between them.
func parseInterval(text string) (from, to time.Time, ok bool) {
	start, end, isInterval := strings.Cut(text, "/")
	if !isInterval {
		end = start
	}
	from, fromErr := time.Parse(time.RFC3339, start)
	to, toErr := time.Parse(time.RFC3339, end)
	return from, to, fromErr == nil && toErr == nil
}
