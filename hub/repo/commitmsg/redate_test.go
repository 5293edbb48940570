package commitmsg

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRedateChangesOnlyTheTrailer(t *testing.T) {
	planned := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	pushed := planned.Add(time.Minute)
	const text = "subject\n\nTideway-Committed: in the text"
	message := func(committed time.Time) string { return Trailers{Committed: committed, User: "alice"}.Compose(text) }
	require.Equal(t, message(pushed), Redate(message(planned), pushed))
	require.Equal(t, message(time.Time{}), Redate(message(time.Time{}), pushed))
}
