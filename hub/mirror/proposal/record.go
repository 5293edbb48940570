package proposal

import (
	"encoding/json"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/spoke/manifest"
)

const (
	// The hub's part of a pull request's text lies between these two lines. People's own text around it is kept.
	beginLine = "<!-- tideway:begin -->"
	endPrefix = "<!-- tideway:end "
	endSuffix = " -->"

	// maxRecorded and maxRecordedReverts keep a record at about 30 kB, which is half of what the hosts take as a text.
	maxRecorded        = 1500
	maxRecordedReverts = 250
)

// Record is what the text of a pull request says to the hub. It is kept in a comment, which the host does not show.
type Record struct {
	// States are the digests of the latest state that is proposed for each object.
	States []string `json:"states,omitempty"`
	// Until is set in place of States if there are too many objects. It is the Unix time of the latest change.
	Until int64 `json:"until,omitempty"`
	// Reverted has the Unix time at which each change was reverted, by a digest of the object's identity.
	Reverted map[string]int64 `json:"reverted,omitempty"`
}

func identityKey(object manifest.Identity) string {
	return shortHash(12, object.Group, object.Kind, object.Namespace, object.Name)
}

// Record returns the record for the text of a pull request with this content.
func (c Content) Record() Record {
	record := Record{Reverted: map[string]int64{}}
	for _, object := range c.Objects() {
		change := c.latest[object]
		if len(c.latest) <= maxRecorded {
			record.States = append(record.States, change.State)
		} else {
			record.Until = max(record.Until, change.Last.Unix())
		}
		if c.IsReverted(object) && len(record.Reverted) < maxRecordedReverts {
			record.Reverted[identityKey(object)] = c.RevertedAt[object].Unix()
		}
	}
	return record
}

// RestoreReverts marks the objects as reverted that a record lists.
func (c *Content) RestoreReverts(record Record) {
	for object := range c.latest {
		if at, ok := record.Reverted[identityKey(object)]; ok {
			c.MarkReverted(object, time.Unix(at, 0))
		}
	}
}

// ReadRecord returns the record in the text of a pull request. It is empty if a person has removed or damaged it.
func ReadRecord(body string) (record Record) {
	_, own, _ := splitBody(body)
	_, last, _ := strings.Cut(own, "\n"+endPrefix)
	if err := json.Unmarshal([]byte(strings.TrimSuffix(last, endSuffix)), &record); err != nil {
		return Record{}
	}
	return record
}

func (r Record) line() string {
	// A struct of strings and numbers always encodes.
	text, _ := json.Marshal(r)
	return endPrefix + string(text) + endSuffix
}

// splitBody returns the hub's part of a pull request's text, and what people have written before and after it.
// The hub's lines never start with text from a cluster, so such text cannot pass for the part's first or last line.
func splitBody(body string) (before, own, after string) {
	body = "\n" + strings.ReplaceAll(body, "\r\n", "\n") + "\n"
	begin := strings.Index(body, "\n"+beginLine+"\n")
	end := strings.Index(body[max(begin, 0):], "\n"+endPrefix)
	if begin < 0 || end < 0 {
		return strings.TrimSpace(body), "", ""
	}
	end += begin + 1
	end += strings.IndexByte(body[end:], '\n')
	return strings.TrimSpace(body[:begin]), strings.TrimSpace(body[begin:end]), strings.TrimSpace(body[end:])
}

// Proposed says which states of objects a pull request has proposed.
type Proposed struct {
	states sets.Set[string]
	until  int64
}

// Proposed returns the record in a form for lookups.
func (r Record) Proposed() Proposed { return Proposed{states: sets.New(r.States...), until: r.Until} }

// Has reports whether the pull request has proposed the state with a digest, which an object has got at changedAt.
func (p Proposed) Has(state string, changedAt time.Time) bool {
	return p.states.Has(state) || p.until != 0 && changedAt.Unix() <= p.until
}
