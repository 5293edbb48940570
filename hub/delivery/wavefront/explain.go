package wavefront

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
)

// Place names where a blockage is. It is empty for one of the whole Wavefront.
func Place(b v1alpha1.Blockage) string {
	var parts []string
	for _, part := range [][2]string{{"wave", b.Wave}, {"cluster", b.Cluster}, {"source", b.Source}} {
		if part[1] != "" {
			parts = append(parts, part[0]+" "+part[1])
		}
	}
	return strings.Join(parts, ", ")
}

// Explain returns what holds up a cluster, and there a Kustomization or a source, from that to the root cause. Both may be empty.
func Explain(s v1alpha1.WavefrontStatus, cluster, name string) (chain []v1alpha1.Blockage) {
	is := func(full string) bool { return name == "" || full == name || path.Base(full) == name }
	if cluster == "" && name == "" {
		return s.Blocked
	}
	wave := waveOf(s, cluster)
	for _, b := range s.Blocked {
		switch {
		case b.Cluster == "" && (b.Wave == "" || b.Wave == wave || cluster == ""),
			b.Cluster != "" && (cluster == "" || b.Cluster == cluster) && (b.Source == "" && len(b.Via) == 0 || is(b.Source) || slices.ContainsFunc(b.Via, is)):
			chain = append(chain, b)
		}
	}
	// What stands still in an earlier wave keeps every later commit from this one.
	if before := slices.IndexFunc(s.Waves, func(w v1alpha1.WaveStatus) bool { return w.Name == wave }); before > 0 {
		for _, w := range slices.Backward(s.Waves[:before]) {
			chain = append(chain, slices.DeleteFunc(slices.Clone(s.Blocked), func(b v1alpha1.Blockage) bool { return b.Wave != w.Name })...)
		}
	}
	return chain
}

func waveOf(s v1alpha1.WavefrontStatus, cluster string) string {
	for _, r := range s.Refs {
		for _, w := range r.Waves {
			if slices.ContainsFunc(w.Running, func(group v1alpha1.CommitClusters) bool { return slices.Contains(group.Clusters, cluster) }) {
				return w.Name
			}
		}
	}
	return ""
}

// Approvals returns those for the commits that start with prefix or, without one, for all that a wave waits for.
func Approvals(w *v1alpha1.Wavefront, wave, prefix string) (approvals []v1alpha1.RolloutApproval, _ error) {
	if !slices.ContainsFunc(w.Spec.Waves, func(other v1alpha1.Wave) bool { return other.Name == wave && other.RequireApproval }) {
		return nil, fmt.Errorf("the Wavefront %s has no wave %s that requires approval", w.Name, wave)
	}
	commits := map[string]bool{}
	for _, r := range w.Status.Refs {
		for _, c := range r.Commits {
			awaited := slices.ContainsFunc(r.Waves, func(at v1alpha1.RefWave) bool { return at.Name == wave && at.AwaitingApproval == c.Commit })
			if prefix == "" && !awaited || !strings.HasPrefix(c.Commit, strings.ToLower(prefix)) {
				continue
			}
			a := v1alpha1.RolloutApproval{Spec: v1alpha1.RolloutApprovalSpec{
				WavefrontRef: v1alpha1.WavefrontReference{Name: v1alpha1.ObjectName(w.Name)}, Wave: wave, URL: r.URL, Commit: c.Commit,
			}}
			a.Name = fmt.Sprintf("%s-%s-%s-%.4x", w.Name, wave, Short(c.Commit), sha256.Sum256(fmt.Append(nil, a.Spec)))
			approvals, commits[c.Commit] = append(approvals, a), true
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
