package rolloutview

import (
	"cmp"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
)

// Of returns the view of a Wavefront, a BundleRelease or a Blueprint with a cluster selector. No other object has a rollout.
func Of(object client.Object) (_ View, hasRollout bool) {
	switch typed := object.(type) {
	case *v1alpha1.Wavefront:
		return OfWavefront(typed), true
	case *v1alpha1.BundleRelease:
		v := newView(v1alpha1.BundleReleaseKind, typed, typed.Status.CommonStatus, typed.Spec.Waves, typed.Spec.Suspend)
		v.addRevisions(&typed.Status.RolloutStatus)
		return v, true
	case *v1alpha1.Blueprint:
		if typed.Spec.ClusterSelector == nil {
			return View{}, false
		}
		v := newView(v1alpha1.BlueprintKind, typed, typed.Status.CommonStatus, typed.Spec.Waves, typed.Spec.Suspend)
		v.addRevisions(cmp.Or(typed.Status.Rollout, &v1alpha1.RolloutStatus{}))
		return v, true
	default:
		return View{}, false
	}
}

// OfWavefront returns the view of a Wavefront.
func OfWavefront(w *v1alpha1.Wavefront) View {
	v := newView(v1alpha1.WavefrontKind, w, w.Status.CommonStatus, w.Spec.Waves, w.Spec.Suspend)
	v.Phase = w.Status.Phase
	v.Blocked = w.Status.Blocked
	v.BlockedCount = max(int(w.Status.Counts.Blocked), len(v.Blocked))
	for _, wave := range w.Status.Waves {
		v.addWave(wave)
	}
	for _, ref := range w.Status.Refs {
		v.Tracks = append(v.Tracks, trackOfRef(ref))
	}
	return v
}

func newView(kind string, object client.Object, status v1alpha1.CommonStatus, waves []v1alpha1.Wave, suspended bool) View {
	return View{
		Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), Suspended: suspended,
		Object: object, Conditions: status.Conditions,
		outdated: status.ObservedGeneration != object.GetGeneration(), specWaves: waves,
	}
}

func (v *View) addWave(status v1alpha1.WaveStatus) {
	v.Waves = append(v.Waves, Wave{WaveStatus: status, SoakSeconds: v.specWave(status.Name).Soak.Duration().Seconds()})
}

// specWave returns the named wave of the spec. For a default wave, which the spec does not list, it returns the zero value.
func (v View) specWave(name string) v1alpha1.Wave {
	for _, wave := range v.specWaves {
		if wave.Name == name {
			return wave
		}
	}
	return v1alpha1.Wave{}
}

func trackOfRef(ref v1alpha1.RefStatus) Track {
	track := Track{URL: ref.URL, Ref: ref.Ref, Latest: ref.Tip}
	for _, c := range ref.Commits {
		track.Revisions = append(track.Revisions, Revision{
			ID: c.Commit, FirstSeen: c.FirstSeen, Dropped: c.Dropped, RevisionOutcome: c.RevisionOutcome,
		})
	}
	for _, wave := range ref.Waves {
		progress := Progress{
			Name: wave.Name, Revision: wave.Commit, ApprovedBy: wave.ApprovedBy, SoakingSince: wave.SoakingSince,
			AwaitingApproval: wave.AwaitingApproval, Passed: slices.Contains(wave.Passed, wave.Commit),
		}
		for _, group := range wave.Running {
			progress.Running = append(progress.Running, v1alpha1.RevisionClusters{
				Revision: group.Commit, Count: group.Count, Clusters: group.Clusters,
			})
		}
		track.Waves = append(track.Waves, progress)
	}
	return track
}

// addRevisions completes the view of a BundleRelease or a Blueprint.
func (v *View) addRevisions(s *v1alpha1.RolloutStatus) {
	v.Phase = s.Phase
	v.Blocked = s.Blocked
	v.BlockedCount = len(s.Blocked)
	v.Clusters = &ClusterCounts{
		Selected: s.Clusters, Updated: s.UpdatedClusters, Ready: s.ReadyClusters, Failed: s.FailedClusters, Orphaned: s.OrphanedClusters,
	}
	track := Track{Latest: s.Revision}
	for _, r := range s.Revisions {
		track.Revisions = append(track.Revisions, Revision{
			ID: r.ID, FirstSeen: r.FirstSeen, Description: r.Description, RevisionOutcome: r.RevisionOutcome,
		})
	}
	for _, wave := range s.Waves {
		v.addWave(wave.WaveStatus)
		track.Waves = append(track.Waves, Progress{
			Name: wave.Name, Revision: wave.Revision, ApprovedBy: wave.ApprovedBy, SoakingSince: wave.SoakingSince,
			AwaitingApproval: wave.AwaitingApproval, Running: wave.Running, Passed: slices.Contains(wave.Passed, wave.Revision),
		})
	}
	if len(track.Revisions) > 0 {
		v.Tracks = []Track{track}
	}
}

// OfLists returns the views of the objects that have a rollout, sorted by Key. The views point into the lists.
func OfLists(wavefronts []v1alpha1.Wavefront, bundles []v1alpha1.BundleRelease, blueprints []v1alpha1.Blueprint) []View {
	var views []View
	add := func(object client.Object) {
		if v, hasRollout := Of(object); hasRollout {
			views = append(views, v)
		}
	}
	for i := range wavefronts {
		add(&wavefronts[i])
	}
	for i := range bundles {
		add(&bundles[i])
	}
	for i := range blueprints {
		add(&blueprints[i])
	}
	slices.SortFunc(views, func(a, b View) int { return cmp.Compare(a.Key(), b.Key()) })
	return views
}

// Key identifies a rollout. Sorting by Key puts the Wavefronts first, and the others by namespace and name.
func (v View) Key() string { return v.Namespace + "\x00" + v.Name + "\x00" + v.Kind }
