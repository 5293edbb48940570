package blueprint

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
)

func TestARollbackSendsAHostOnlyWhatItHasHad(t *testing.T) {
	known := []sourceref.Binding{{Digest: "ROTATED", Host: "old", Secret: "git"}, {Digest: "MOVED", Host: "new", Secret: "git"}}
	for why, c := range map[string]struct {
		password, hosts string
		refused         bool
	}{
		"the newer revision has rotated the token": {password: "rotated"},
		"it has placed a token for another host":   {password: "moved", refused: true},
		"it has never placed its token":            {password: "unknown", refused: true},
		"the Secret says whom it is for":           {password: "unknown", hosts: "old"},
	} {
		secret := secretWith("password", c.password)
		secret.Name = "git"
		if c.hosts != "" {
			secret.Annotations = map[string]string{v1alpha1.CredentialHostAnnotation: c.hosts}
		}
		require.Equal(t, c.refused, requireBinding(known, secret, "https://old/a", strings.ToUpper, true) != nil, why)
	}
}

func TestOnlyAChildInARollbackOrATeardownMayHaveSecretsThatAreNewerThanItsSpec(t *testing.T) {
	for why, c := range map[string]struct {
		revision      *v1alpha1.RevisionReference
		deleted, want bool
	}{
		"a child in its turn":        {revision: &v1alpha1.RevisionReference{ID: "a"}},
		"a child in a rollback":      {revision: &v1alpha1.RevisionReference{ID: "a", RolledBackFrom: "b"}, want: true},
		"a child in its teardown":    {revision: &v1alpha1.RevisionReference{ID: "a"}, deleted: true, want: true},
		"the teardown of no rollout": {deleted: true},
	} {
		b := &v1alpha1.Blueprint{Spec: v1alpha1.BlueprintSpec{Revision: c.revision}}
		if c.deleted {
			b.DeletionTimestamp = new(metav1.Now())
		}
		desired, err := Resolve(b, &v1alpha1.ClusterProvider{}, "")
		require.NoError(t, err)
		require.Equal(t, c.want, desired.mayHaveNewerSecrets(), why)
	}
}

func TestCredentialsOnTheSpokeAreBoundWithoutARecord(t *testing.T) {
	inUse := sourceref.Binding{Digest: "d", Host: "old", Secret: "git"}
	for why, c := range map[string]struct {
		known []sourceref.Binding
		added bool
	}{
		"a marker without bindings":          {added: true},
		"digests of another key":             {known: []sourceref.Binding{{Digest: "x", Host: "old", Secret: "git"}}, added: true},
		"the copy is from another Secret":    {known: []sourceref.Binding{{Digest: "x", Host: "old", Secret: "earlier"}}},
		"someone has edited the spoke's URL": {known: []sourceref.Binding{{Digest: "d", Host: "first", Secret: "git"}}},
	} {
		require.Equal(t, c.added, len(addUnrecordedBindings(c.known, []sourceref.Binding{inUse})) > len(c.known), why)
	}
}
