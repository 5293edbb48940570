package git

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// maxSamples is how many single changes the host may refuse in a row before the branch counts as protected.
	maxSamples = 3
	// maxGuesses takes the place of maxSamples while the host is known to accept some changes.
	maxGuesses = 20
)

// protectionPattern matches the ways in which hosts say that a branch accepts no direct push.
// Git's protocol has no error code for this, only the text that the host prints.
var protectionPattern = regexp.MustCompile(`(?i)protected branch|branch \S* ?is protected|through a pull request|GH006|TF402455`)

// offeredChange is a change that a writer has included in a push.
type offeredChange struct {
	key          ChangeKey
	registration *Registration
	// refusedBefore is true if the writer has set this change aside before, and is now retrying it.
	refusedBefore bool
}

// bisection finds the change that makes a host refuse a push, for example a file that the host's secret scanner objects
// to. It limits the following pushes to a part of the changes, called a trial. Each trial that passes stays pushed.
//
// On a protected branch, halving alone would blame every change, one after the other. A bisection therefore begins by
// sampling: it pushes single changes, until one passes and so shows that the host accepts something.
type bisection struct {
	// suspects holds the changes among which the refused one is sought, in the order of their commits.
	suspects []offeredChange
	// trial holds the changes of the next push. It is empty unless a bisection is under way.
	trial []offeredChange
	// sampled holds the paths whose oldest change has been pushed alone.
	sampled sets.Set[string]
	// branchOpen is true if the host seems to object to content and not to the branch, for example because a trial has
	// passed. It stays true until all remaining changes are pushed or set aside.
	branchOpen bool
	// guesses counts the changes that were blamed without the host naming them, since the host last accepted a change.
	guesses int
}

// bisectResult is what a refused push has shown. The zero value means that the bisection goes on with another trial.
type bisectResult struct {
	// culprit is the change that the host refuses, if that has been found.
	culprit *offeredChange
	// named is true if the host's output names the culprit's file.
	named bool
	// protected is true if the host seems to refuse every push to the branch.
	protected bool
}

// trialKeys returns the changes that the next push may hold. It is empty if no bisection limits that push.
func (b *bisection) trialKeys() sets.Set[ChangeKey] {
	if len(b.trial) == 0 {
		return nil
	}
	keys := sets.New[ChangeKey]()
	for _, c := range b.trial {
		keys.Insert(c.key)
	}
	return keys
}

// trialWriters returns the writers that have a change in the trial. It is empty if no bisection is under way.
func (b *bisection) trialWriters() sets.Set[*Registration] {
	writers := sets.New[*Registration]()
	for _, c := range b.trial {
		writers.Insert(c.registration)
	}
	return writers
}

// refused records that the host has refused a push and printed output. refusesEmptyPush costs a request to the host,
// so it is called only at the start of a bisection, and only if the output does not explain the refusal.
func (b *bisection) refused(pushed []offeredChange, output string, refusesEmptyPush func() bool) bisectResult {
	// If a file went back to an earlier content, the push holds the same change more than once.
	distinct := firstOfEach(pushed, sets.New[ChangeKey](), func(c offeredChange) ChangeKey { return c.key })
	result := b.narrow(distinct, output, refusesEmptyPush)

	// A push of a single change leaves nothing to sample. With such pushes, a protected branch shows only in the
	// number of changes that are blamed in a row.
	if result.culprit != nil && !result.named && !result.culprit.refusedBefore {
		b.guesses++
		if b.guesses >= maxGuesses || (b.guesses >= maxSamples && !b.branchOpen) {
			result = bisectResult{protected: true}
		}
	}
	if result.culprit != nil || result.protected {
		*b = bisection{branchOpen: b.branchOpen && !result.protected, guesses: b.guesses}
	}
	return result
}

// narrow either draws a conclusion from a refused push, or chooses the next trial.
func (b *bisection) narrow(pushed []offeredChange, output string, refusesEmptyPush func() bool) bisectResult {
	if len(pushed) == 0 {
		// The push holds no change that could be to blame.
		return bisectResult{protected: true}
	}
	named := slices.DeleteFunc(slices.Clone(pushed), func(c offeredChange) bool { return !mentionsPath(output, c.key.Path) })
	if len(named) == 1 {
		return bisectResult{culprit: &named[0], named: true}
	}

	starting := len(b.trial) == 0
	if starting && len(named) == 0 {
		if protectionPattern.MatchString(output) || (!b.branchOpen && refusesEmptyPush()) {
			return bisectResult{protected: true}
		}
	}
	// A refused sample is no culprit yet, because the host may refuse the other samples too.
	if len(pushed) == 1 && (starting || b.branchOpen) {
		return bisectResult{culprit: &pushed[0]}
	}

	// Sampling is needless if the host names files, since it then objects to their content. It is useless if every
	// change was refused before, since a refused sample would then say nothing about the branch.
	onlyRetries := !slices.ContainsFunc(pushed, func(c offeredChange) bool { return !c.refusedBefore })
	if b.branchOpen || len(named) > 0 || (starting && onlyRetries) {
		b.branchOpen = true
		b.halve(pushed)
		return bisectResult{}
	}
	if starting {
		b.suspects = pushed
		b.sampled = sets.New[string]()
	}
	return b.sample()
}

// sample makes a single change the next trial. The first sample is of the file that was the last to get its first change,
// and further samples are of random files. Only a file's oldest change can be pushed alone, as the later ones build on it.
func (b *bisection) sample() bisectResult {
	candidates := firstOfEach(b.suspects, b.sampled.Clone(), func(c offeredChange) string { return c.key.Path })
	if len(candidates) == 0 && len(b.sampled) == 1 {
		// All changes are to one file, and the host has refused the oldest of them alone.
		return bisectResult{culprit: &b.suspects[0]}
	}
	if len(candidates) == 0 || len(b.sampled) == maxSamples {
		return bisectResult{protected: true}
	}
	next := candidates[len(candidates)-1]
	if len(b.sampled) > 0 {
		next = candidates[rand.IntN(len(candidates))] //nolint:gosec // The choice need not be unpredictable.
	}
	b.trial = []offeredChange{next}
	b.sampled.Insert(next.key.Path)
	return bisectResult{}
}

// accepted records that the host has accepted a push. After a trial, the bisection goes on among the other suspects.
// If pushed is empty, the writers no longer offer the trial's changes, and the bisection ends.
func (b *bisection) accepted(pushed []offeredChange) {
	if len(pushed) > 0 {
		b.guesses = 0
	}
	if len(b.trial) == 0 || len(pushed) == 0 {
		*b = bisection{guesses: b.guesses}
		return
	}
	passed := b.trialKeys()
	b.branchOpen = true
	b.halve(slices.DeleteFunc(b.suspects, func(c offeredChange) bool { return passed.Has(c.key) }))
}

// halve makes the older half of suspects the next trial, so that the changes to one file are pushed in their order.
func (b *bisection) halve(suspects []offeredChange) {
	b.suspects = suspects
	b.trial = slices.Clone(suspects[:(len(suspects)+1)/2])
}

// firstOfEach returns the first change for each key that is not in seen. It adds those keys to seen.
func firstOfEach[K comparable](changes []offeredChange, seen sets.Set[K], key func(offeredChange) K) (first []offeredChange) {
	for _, c := range changes {
		if !seen.Has(key(c)) {
			seen.Insert(key(c))
			first = append(first, c)
		}
	}
	return first
}

// mentionsPath reports whether a host's output names a path. It looks at the first occurrence, which does not count
// if it is only the end of a longer path. The prefixes a/ and b/ of a diff header are allowed.
func mentionsPath(output, path string) bool {
	before, _, found := strings.Cut(output, path)
	if !found {
		return false
	}
	return before == "" || strings.ContainsAny(before[len(before)-1:], " \t\n:=\"'`([") ||
		strings.HasSuffix(before, " a/") || strings.HasSuffix(before, " b/")
}
