package values

import (
	"regexp"
	"strings"
)

// placeholder matches ${cluster.…}, and its escaped form $${cluster.…}.
var placeholder = regexp.MustCompile(`\$?\$\{cluster\.[^}]*\}`)

// ClusterPlaceholders fills in the placeholders ${cluster.name} and ${cluster.labels.KEY} for one cluster.
type ClusterPlaceholders struct {
	Name   string
	Labels map[string]string
	// FirstMissing is set by Expand to a placeholder that Expand could not fill. If there are several, it is the first in
	// alphabetical order, so that the message about it does not depend on the order of a map.
	FirstMissing string
}

// Expand returns text with its placeholders filled in. $${cluster.name} is an escape, and becomes the literal ${cluster.name}.
// A placeholder that cannot be filled stays as it is, and is recorded in FirstMissing.
func (c *ClusterPlaceholders) Expand(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		key, isLabel := strings.CutPrefix(strings.TrimSuffix(found, "}"), "${cluster.labels.")
		label, hasLabel := c.Labels[key]
		switch {
		case strings.HasPrefix(found, "$$"):
			return found[1:]
		case found == "${cluster.name}":
			return c.Name
		case isLabel && hasLabel:
			return label
		}
		if c.FirstMissing == "" || found < c.FirstMissing {
			c.FirstMissing = found
		}
		return found
	})
}
