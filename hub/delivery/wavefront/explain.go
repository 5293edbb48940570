package wavefront

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
)

// The functions in this file work on a stored status, for the command line and for the Ready condition.

// DescribeLocation returns where a blockage is, such as "wave prod, cluster eu-1". It returns "" for a blockage of the whole Wavefront.
func DescribeLocation(b v1alpha1.Blockage) string {
	var parts []string
	if b.Wave != "" {
		parts = append(parts, "wave "+b.Wave)
	}
	if b.Cluster != "" {
		parts = append(parts, "cluster "+b.Cluster)
	}
	if b.Source != "" {
		parts = append(parts, "source "+b.Source)
	}
	return strings.Join(parts, ", ")
}

// Explain returns the blockages that hold up a Kustomization or a GitRepository on a cluster. The object's own blockages
// come first, followed by the blockages of the earlier waves, back to the first wave.
//
// name is either namespace/name or only the name. An empty name matches every object, and an empty cluster every cluster.
func Explain(s v1alpha1.WavefrontStatus, cluster, name string) (chain []v1alpha1.Blockage) {
	if cluster == "" && name == "" {
		return s.Blocked
	}
	wave := waveInStatus(s, cluster)
	for _, b := range s.Blocked {
		if concerns(b, wave, cluster, name) {
			chain = append(chain, b)
		}
	}
	// A blockage in an earlier wave keeps all newer commits from reaching the cluster's wave.
	index := slices.IndexFunc(s.Waves, func(w v1alpha1.WaveStatus) bool { return w.Name == wave })
	for _, earlier := range slices.Backward(s.Waves[:max(index, 0)]) {
		for _, b := range s.Blocked {
			if b.Wave == earlier.Name {
				chain = append(chain, b)
			}
		}
	}
	return chain
}

// concerns reports whether a blockage directly affects the named object on a cluster, which is in the given wave.
func concerns(b v1alpha1.Blockage, wave, cluster, name string) bool {
	if b.Cluster == "" {
		return b.Wave == "" || b.Wave == wave || cluster == ""
	}
	if cluster != "" && b.Cluster != cluster {
		return false
	}
	wholeCluster := b.Source == "" && len(b.Via) == 0
	matches := func(fullName string) bool { return name == "" || fullName == name || path.Base(fullName) == name }
	return wholeCluster || matches(b.Source) || slices.ContainsFunc(b.Via, matches)
}

// waveInStatus returns the name of the wave under which status.refs lists a cluster, or "" if the cluster is not listed.
func waveInStatus(s v1alpha1.WavefrontStatus, cluster string) string {
	hasCluster := func(group v1alpha1.CommitClusters) bool { return slices.Contains(group.Clusters, cluster) }
	for _, r := range s.Refs {
		for _, w := range r.Waves {
			if slices.ContainsFunc(w.Running, hasCluster) {
				return w.Name
			}
		}
	}
	return ""
}

// NewApprovals returns the RolloutApprovals to create in order to approve a commit for a wave. prefix is the start of the
// commit's hash. If prefix is empty, all commits that the wave is waiting for are approved.
func NewApprovals(w *v1alpha1.Wavefront, wave, prefix string) ([]v1alpha1.RolloutApproval, error) {
	if !slices.ContainsFunc(w.Spec.Waves, func(other v1alpha1.Wave) bool { return other.Name == wave && other.RequireApproval }) {
		return nil, fmt.Errorf("the Wavefront %s has no wave %s that requires approval", w.Name, wave)
	}
	var approvals []v1alpha1.RolloutApproval
	commits := sets.New[string]()
	for _, r := range w.Status.Refs {
		for _, c := range r.Commits {
			awaits := func(progress v1alpha1.RefWave) bool {
				return progress.Name == wave && progress.AwaitingApproval == c.Commit
			}
			wanted := slices.ContainsFunc(r.Waves, awaits)
			if prefix != "" {
				wanted = strings.HasPrefix(c.Commit, strings.ToLower(prefix))
			}
			if wanted {
				approvals = append(approvals, newApproval(w.Name, wave, r.URL, c.Commit))
				commits.Insert(c.Commit)
			}
		}
	}
	switch {
	case len(approvals) == 0 && prefix == "":
		return nil, fmt.Errorf("wave %s waits for no approval: name a commit to approve it beforehand", wave)
	case len(approvals) == 0:
		return nil, fmt.Errorf("the Wavefront has seen no commit %s: see tideway rollout status", prefix)
	case len(commits) > 1 && prefix != "":
		return nil, fmt.Errorf("several commits start with %s: give more of the hash", prefix)
	}
	return approvals, nil
}

// newApproval derives the name of an approval from its spec, so that approving a commit twice makes no second object.
func newApproval(wavefront, wave, url, commit string) v1alpha1.RolloutApproval {
	approval := v1alpha1.RolloutApproval{Spec: v1alpha1.RolloutApprovalSpec{
		WavefrontRef: v1alpha1.WavefrontReference{Name: v1alpha1.ObjectName(wavefront)}, Wave: wave, URL: url, Commit: commit,
	}}
	approval.Name = fmt.Sprintf("%s-%s-%s-%.4x", wavefront, wave, ShortHash(commit), sha256.Sum256(fmt.Append(nil, approval.Spec)))
	return approval
}
