package commitmsg

import (
	"strings"
	"time"

	"tideway.dev/tideway/internal/moment"
)

// Redate returns a message whose trailers name another committer date. A message that names none is returned as it is.
func Redate(message string, committed time.Time) string {
	const key = "\n" + committedTrailer + ": "
	before, rest, namesDate := strings.Cut(message, key)
	if !namesDate {
		return message
	}
	_, after, _ := strings.Cut(rest, "\n")
	return before + key + moment.Format(committed) + "\n" + after
}
