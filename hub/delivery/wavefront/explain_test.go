package wavefront

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestWhichCommitsAnApprovalCovers(t *testing.T) {
	w := &v1alpha1.Wavefront{
		Spec: v1alpha1.WavefrontSpec{Waves: []v1alpha1.Wave{{Name: "staging"}, {Name: "prod", RequireApproval: true}}},
		Status: v1alpha1.WavefrontStatus{Refs: []v1alpha1.RefStatus{{
			Commits: []v1alpha1.SeenCommit{{Commit: "aa1"}, {Commit: "aa2"}, {Commit: "bb3"}},
			Waves:   []v1alpha1.RefWave{{Name: "staging"}, {Name: "prod", AwaitingApproval: "aa2"}},
		}}},
	}
	// want is empty if the request is refused.
	for why, c := range map[string]struct{ wave, prefix, want string }{
		"without a prefix, the awaited commit":    {"prod", "", "aa2"},
		"a later commit can be approved early":    {"prod", "BB", "bb3"},
		"an ambiguous prefix approves nothing":    {"prod", "aa", ""},
		"a commit has to have been seen":          {"prod", "cc", ""},
		"the wave has to require approval at all": {"staging", "bb", ""},
	} {
		t.Run(why, func(t *testing.T) {
			approvals, err := NewApprovals(w, c.wave, c.prefix)
			if c.want == "" {
				require.Error(t, err)
				return
			}
			require.NoError(t, err)
			require.Len(t, approvals, 1)
			require.Equal(t, c.want, approvals[0].Spec.Commit)
		})
	}
}
