package symlink

import (
	"errors"
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestAWalkFollowsOnlyTheLinksThatStayInside(t *testing.T) {
	for why, c := range map[string]struct {
		links map[string]string
		// want is the source of each file, by its name.
		want  map[string]string
		cause error
	}{
		"a link to a file":   {links: map[string]string{"app/x": "../lib/deep/a"}, want: map[string]string{"x": "lib/deep/a"}},
		"a link to a folder": {links: map[string]string{"app/x": "../lib/"}, want: map[string]string{"x/deep/a": "lib/deep/a"}},
		"two links to one folder": {
			links: map[string]string{"app/x": "../lib/deep", "app/y": "x"}, want: map[string]string{"x/a": "lib/deep/a", "y/a": "lib/deep/a"},
		},
		"the parent of a link is that of its target": {
			links: map[string]string{"app/x": "../short/../deep/a", "short": "lib/deep"}, want: map[string]string{"x": "lib/deep/a"},
		},
		"an absolute link inside":          {links: map[string]string{"app/x": "/checkout/lib/deep/a"}, want: map[string]string{"x": "lib/deep/a"}},
		"a bad link that is never reached": {links: map[string]string{"other": "/elsewhere"}, want: map[string]string{}},
		"a link above the tree":            {links: map[string]string{"app/x": "../../lib"}, cause: ErrOutside},
		"a link above, through another":    {links: map[string]string{"app/x": "../lib/top/..", "lib/top": ".."}, cause: ErrOutside},
		"an absolute link outside":         {links: map[string]string{"app/x": "/checkout-2/lib"}, cause: ErrOutside},
		"a link into .git":                 {links: map[string]string{"app/x": "../.git/config"}, cause: ErrOutside},
		"a link to nothing":                {links: map[string]string{"app/x": "absent"}, cause: ErrDangling},
		"a link to itself":                 {links: map[string]string{"app/x": "x"}, cause: ErrLoop},
		"a link to its own folder":         {links: map[string]string{"app/x": "."}, cause: ErrLoop},
		"a link to the top":                {links: map[string]string{"app/x": ".."}, cause: ErrLoop},
	} {
		t.Run(why, func(t *testing.T) {
			files := fstest.MapFS{"app": {Mode: fs.ModeDir}, "app/.git/config": {}, "lib/deep/a": {}, ".git/config": {}}
			for link, target := range c.links {
				files[link] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)}
			}
			found := map[string]string{}
			err := Tree{Files: files, HostPath: "/checkout"}.Walk("app", func(entry Entry) error {
				if !entry.Info.IsDir() {
					found[entry.Name] = entry.Source
				}
				return nil
			})
			if c.cause == nil {
				require.NoError(t, err)
				require.Equal(t, c.want, found)
				return
			}
			refused, _ := errors.AsType[*Error](err)
			require.Equal(t, &Error{Link: "app/x", Target: c.links["app/x"], Cause: c.cause}, refused)
		})
	}
}

func TestFoldersThatLinkToEachOtherAreALoop(t *testing.T) {
	files := fstest.MapFS{"a/next": {Mode: fs.ModeSymlink, Data: []byte("../b")}, "b/next": {Mode: fs.ModeSymlink, Data: []byte("../a")}}
	err := Tree{Files: files}.Walk("a", func(Entry) error { return nil })
	require.Equal(t, &Error{Link: "b/next", Target: "../a", Cause: ErrLoop}, err)
}
