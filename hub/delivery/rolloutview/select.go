package rolloutview

import (
	"fmt"
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/internal/phrase"
)

// Request is what a user wants done with a revision.
type Request struct {
	Action v1alpha1.ApprovalAction
	// Wave is set for the action Approve.
	Wave string
	// Prefix is the start of the revision's id. If it is empty, an approval is for the revisions that the wave is waiting
	// for, and any other action is for the latest revision.
	Prefix string
}

// Target is a revision to which a Request applies. URL is its repository, for a Wavefront.
type Target struct {
	Revision
	URL string
}

// String returns the full id of the revision, and its repository or its description.
func (t Target) String() string {
	switch {
	case t.URL != "":
		return phrase.Line(t.ID + " of " + t.URL)
	case t.Description != "":
		return phrase.Line(t.ID + " (" + t.Description + ")")
	default:
		return phrase.Line(t.ID)
	}
}

// Select returns the revisions to which a request applies. It returns an error if there are none, if the request is
// ambiguous, or if the action does not suit a revision.
func (v View) Select(request Request) (targets []Target, err error) {
	approves := request.Action == v1alpha1.ActionApprove
	switch {
	case approves && !v.specWave(request.Wave).RequireApproval:
		err = fmt.Errorf("the %s has no wave %s that requires approval", v, request.Wave)
	case request.Prefix != "":
		targets, err = v.selectByPrefix(request.Prefix)
	case approves:
		targets, err = v.selectAwaited(request.Wave)
	default:
		targets, err = v.selectLatest(request.Action)
	}
	if err != nil {
		return nil, err
	}
	for _, target := range targets {
		if err := v.checkAction(request.Action, target); err != nil {
			return nil, err
		}
	}
	return targets, nil
}

// targets returns the revisions that match. A commit that is on several refs of one repository is returned once, and
// counts as withdrawn if it is withdrawn on any of them.
func (v View) targets(matches func(Track, Revision) bool) (targets []Target) {
	for _, track := range v.Tracks {
		for _, revision := range track.Revisions {
			if !matches(track, revision) {
				continue
			}
			i := slices.IndexFunc(targets, func(t Target) bool { return t.ID == revision.ID && t.URL == track.URL })
			if i < 0 {
				targets = append(targets, Target{Revision: revision, URL: track.URL})
			} else if revision.Withdrawn != nil {
				targets[i].Revision = revision
			}
		}
	}
	return targets
}

// distinctIDs returns the abbreviated ids of the targets. One commit may be in several repositories.
func distinctIDs(targets []Target) []string {
	var ids []string
	for _, target := range targets {
		ids = append(ids, target.ID)
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	for i, id := range ids {
		ids[i] = phrase.Line(rollout.ShortID(id))
	}
	return ids
}

func (v View) selectByPrefix(prefix string) ([]Target, error) {
	digits := strings.TrimPrefix(strings.ToLower(prefix), digestPrefix)
	targets := v.targets(func(_ Track, r Revision) bool {
		return digits != "" && strings.HasPrefix(strings.TrimPrefix(r.ID, digestPrefix), digits)
	})
	switch len(distinctIDs(targets)) {
	case 0:
		return nil, fmt.Errorf("the %s has seen no %s %s: see tideway rollout status %s", v, v.Noun(), prefix, v.Arguments())
	case 1:
		return targets, nil
	default:
		return nil, fmt.Errorf("several %ss start with %s: give more characters", v.Noun(), prefix)
	}
}

func (v View) selectAwaited(wave string) ([]Target, error) {
	targets := v.targets(func(t Track, r Revision) bool {
		return slices.ContainsFunc(t.Waves, func(p Progress) bool { return p.Name == wave && p.AwaitingApproval == r.ID })
	})
	if len(targets) == 0 {
		return nil, fmt.Errorf("wave %s waits for no approval: name a %s to approve it beforehand", wave, v.Noun())
	}
	return targets, nil
}

// selectLatest returns the latest revision. Of several tips it returns the only one that the action can be meant for, and
// never all of them: rejecting the tip of an unrelated repository would take that repository's clusters back.
func (v View) selectLatest(action v1alpha1.ApprovalAction) ([]Target, error) {
	if v.outdated {
		return nil, fmt.Errorf("the hub has not read the latest spec of the %s yet: wait for that, or name the %s", v, v.Noun())
	}
	targets := v.targets(func(t Track, r Revision) bool { return r.ID == t.Latest })
	ids := distinctIDs(targets)
	if len(ids) == 0 {
		return nil, fmt.Errorf("the %s has no %s yet: see tideway rollout status %s", v, v.Noun(), v.Arguments())
	}
	if len(ids) > 1 {
		targets = slices.DeleteFunc(targets, func(t Target) bool {
			if action == v1alpha1.ActionRetry {
				return t.Withdrawn == nil
			}
			return t.Completed || t.Withdrawn != nil
		})
	}
	if len(distinctIDs(targets)) != 1 {
		return nil, fmt.Errorf("the %s follows several refs, which are at %s: name the %s", v, phrase.List(ids, ", "), v.Noun())
	}
	return targets, nil
}

// checkAction returns an error if an action would have no effect on a revision.
func (v View) checkAction(action v1alpha1.ApprovalAction, t Target) error {
	id := phrase.Line(rollout.ShortID(t.ID))
	advances := action == v1alpha1.ActionApprove || action == v1alpha1.ActionExpedite
	switch {
	case advances && t.Withdrawn != nil:
		return fmt.Errorf("%s %s is withdrawn, since it %s: to offer it to the first wave again, run tideway rollout retry %s",
			v.Noun(), id, phrase.Line(t.Withdrawn.Message), v.Arguments(id))
	case action == v1alpha1.ActionRetry && t.Withdrawn == nil:
		return fmt.Errorf("%s %s is not withdrawn, so there is nothing to retry: see tideway rollout status %s", v.Noun(), id, v.Arguments())
	default:
		return nil
	}
}

// Arguments returns the arguments of a tideway rollout command for this object, such as "bundlerelease/stores 3f2a9c1 -n shop".
func (v View) Arguments(further ...string) string {
	if v.Kind == v1alpha1.WavefrontKind {
		return strings.Join(slices.Concat([]string{v.Name}, further), " ")
	}
	return strings.Join(slices.Concat([]string{strings.ToLower(v.Kind) + "/" + v.Name}, further, []string{"-n", v.Namespace}), " ")
}
