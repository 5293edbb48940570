package git

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAHistoryFetcherDropsADamagedScratchFile(t *testing.T) {
	url, err := ParseURL("https://git.example.com/fleet.git")
	require.NoError(t, err)
	host := &fakeHost{url: url, store: newObjectStore("")}
	host.commit("notes")
	access, err := host.Access(t.Context(), false)
	require.NoError(t, err)
	fetcher := NewHistoryFetcher(t.TempDir(), "main")
	read := func(window Window) error {
		dir, err := window.Dir(window.Tip(), Dir{})
		if err == nil {
			_, err = dir.Read(slices.Collect(dir.Files())[0])
		}
		return err
	}

	first, err := fetcher.Fetch(t.Context(), access, host.tip, 1)
	require.NoError(t, err)
	require.NoError(t, first.store.file.Truncate(0))
	require.ErrorIs(t, read(first), ErrDamaged)
	require.True(t, first.IsDamaged())

	second, err := fetcher.Fetch(t.Context(), access, host.tip, 1)
	require.NoError(t, err)
	require.NoError(t, read(second))
}
