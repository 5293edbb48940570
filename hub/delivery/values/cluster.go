package values

import (
	"cmp"
	"regexp"
	"strings"
)

var placeholder = regexp.MustCompile(`\$?\$\{cluster\.[^}]*\}`)

// Cluster fills in ${cluster.name} and ${cluster.labels.KEY}.
type Cluster struct {
	Name   string
	Labels map[string]string
	// Missing is the first, by the alphabet, of the placeholders that it could not fill.
	Missing string
}

// Expand returns a text with its placeholders filled. A second $ before one keeps it as text.
func (c *Cluster) Expand(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		key, isLabel := strings.CutPrefix(strings.TrimSuffix(found, "}"), "${cluster.labels.")
		switch label, has := c.Labels[key]; {
		case strings.HasPrefix(found, "$$"):
			return found[1:]
		case found == "${cluster.name}":
			return c.Name
		case isLabel && has:
			return label
		}
		c.Missing = min(cmp.Or(c.Missing, found), found)
		return found
	})
}
