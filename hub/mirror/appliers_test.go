package mirror

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

func TestListedAppliersStayKnownUntilTheyAreForbidden(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
	var w applierWatch
	w.setState(spoke.StreamState{Errors: map[string]error{"": errors.New("timeout")}})
	require.True(t, w.isUnanswered())

	w.setState(spoke.StreamState{Live: spoke.Scope{All: true}})
	w.setState(spoke.StreamState{Errors: map[string]error{"": errors.New("timeout")}})
	require.True(t, w.listed.All)

	w.setState(spoke.StreamState{Live: spoke.Only("shop"), Errors: map[string]error{"": forbidden, "flux-system": forbidden}})
	require.Equal(t, spoke.Only("shop"), w.listed)
	require.False(t, w.isUnanswered())
}

func TestOnlyAppliersThatMatterCauseAResync(t *testing.T) {
	const url = "https://git.example.com/org/fleet"
	repository, err := git.ParseURL(url)
	require.NoError(t, err)
	with := func(url, path, namespace string) folder.Appliers {
		applier := spoke.Applier{Name: "Application a", Folder: spoke.AppliedFolder{URL: url, Path: path}, DefaultNamespace: namespace}
		return folder.NewAppliers([]spoke.Applier{applier}, repository, "main", "east")
	}
	unknownOwner := with(url, "west", "a")
	unknownOwner.Tracked = sets.New("Application b")
	for name, c := range map[string]struct {
		before, after   folder.Appliers
		isAdopted, want bool
	}{
		"an applier of the folder changes":               {with(url, "east", "a"), with(url, "east", "b"), false, true},
		"an applier that may include the folder changes": {with(url, "west", "a"), with(url, "west", "b"), true, true},
		"the same beside a mirror":                       {with(url, "west", "a"), with(url, "west", "b"), false, false},
		"an applier of another repository changes":       {with(url+"2", "east", "a"), with(url+"2", "east", "b"), true, false},
		"an object names an applier that is not listed":  {with(url, "west", "a"), unknownOwner, true, true},
	} {
		require.Equal(t, c.want, needsResync(c.before, c.after, c.isAdopted, false), name)
	}
}

func TestOnlyWhatAnApplierRendersCountsAsItsChange(t *testing.T) {
	with := func(spec manifest.Fields) folder.Appliers {
		return folder.Appliers{All: []spoke.Applier{{Name: "Kustomization flux-system/apps", Spec: spec}}}
	}
	require.Empty(t, changedAppliers(with(nil), with(manifest.Fields{"suspend": true, "interval": "1h"})))
	require.Len(t, changedAppliers(with(nil), with(manifest.Fields{"targetNamespace": "shop"})), 1)
}
