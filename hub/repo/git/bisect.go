package git

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// maxSamples is how many single changes are refused in a row before the branch counts as refusing everything,
	// and maxCulprits how many if it has just been seen to take some.
	maxSamples  = 3
	maxCulprits = 20
)

// protectionPattern matches how hosts say that a branch takes no direct push.
var protectionPattern = regexp.MustCompile(`(?i)protected branch|branch \S* ?is protected|through a pull request|GH006|TF402455`)

// offeredChange is a change in a push that the host refused.
type offeredChange struct {
	Change
	seat *Seat
	// again is true if the change was set aside before.
	again bool
}

// bisection finds the change that makes a host refuse a push, by pushing parts of it. Each part that passes stays
// pushed. A search without a trial is not under way.
//
// Halving alone would blame every change in turn on a branch that takes none. So single changes are tried first,
// until one shows that the host takes something.
type bisection struct {
	// suspects are in the order of their commits.
	suspects []offeredChange
	trial    []offeredChange
	sampled  sets.Set[string]
	// proven is true from an accepted trial until everything else is pushed or set aside.
	proven bool
	// blamed counts the changes that were blamed on a guess since the host last took one.
	blamed int
}

// bisectResult is what a refusal has shown. The zero verdict lets the search go on.
type bisectResult struct {
	culprit *offeredChange
	// named is true if the host itself pointed at the culprit.
	named     bool
	protected bool
}

// admitted returns the changes of the next push, or nil for all.
func (s *bisection) admitted() sets.Set[Change] {
	if len(s.trial) == 0 {
		return nil
	}
	changes := sets.New[Change]()
	for _, c := range s.trial {
		changes.Insert(c.Change)
	}
	return changes
}

// refused takes a push that the host refused. refusesEmptyPush asks the host, and is called at most once in a search.
func (s *bisection) refused(pushed []offeredChange, words string, refusesEmptyPush func() bool) bisectResult {
	// A file that went back and forth has one change several times.
	v := s.narrow(firstOfEach(pushed, sets.New[Change](), func(c offeredChange) Change { return c.Change }), words, refusesEmptyPush)

	// Edits that come one at a time leave nothing to sample, so they show a closed branch only by adding up.
	if v.culprit != nil && !v.named && !v.culprit.again {
		s.blamed++
		if s.blamed >= maxCulprits || s.blamed >= maxSamples && !s.proven {
			v = bisectResult{protected: true}
		}
	}
	if v != (bisectResult{}) {
		*s = bisection{proven: s.proven && !v.protected, blamed: s.blamed}
	}
	return v
}

func (s *bisection) narrow(pushed []offeredChange, words string, refusesEmptyPush func() bool) bisectResult {
	starting := len(s.trial) == 0
	named := slices.DeleteFunc(slices.Clone(pushed), func(c offeredChange) bool { return !mentionsPath(words, c.Path) })
	switch {
	case len(named) == 1:
		return bisectResult{culprit: &named[0], named: true}
	case len(pushed) == 0 || starting && len(named) == 0 && (protectionPattern.MatchString(words) || !s.proven && refusesEmptyPush()):
		return bisectResult{protected: true}
	case len(pushed) == 1 && (starting || s.proven):
		return bisectResult{culprit: &pushed[0]}
	case s.proven || len(named) > 0 || starting && !slices.ContainsFunc(pushed, func(c offeredChange) bool { return !c.again }):
		// A host that names files objects to their content, and changes that were set aside tell nothing new.
		s.proven = true
		s.halve(pushed)
		return bisectResult{}
	case starting:
		s.suspects, s.sampled = pushed, sets.New[string]()
	}
	return s.sample()
}

// sample picks the next single change to try: first the newest, then any. Only a file's oldest can go alone.
func (s *bisection) sample() bisectResult {
	candidates := firstOfEach(s.suspects, s.sampled.Clone(), func(c offeredChange) string { return c.Path })
	if len(candidates) == 0 && len(s.sampled) == 1 {
		// All changes are of one file, and its oldest was refused alone.
		return bisectResult{culprit: &s.suspects[0]}
	}
	if len(candidates) == 0 || len(s.sampled) == maxSamples {
		return bisectResult{protected: true}
	}
	next := candidates[len(candidates)-1]
	if len(s.sampled) > 0 {
		next = candidates[rand.IntN(len(candidates))] //nolint:gosec // Nothing secret.
	}
	s.trial = []offeredChange{next}
	s.sampled.Insert(next.Path)
	return bisectResult{}
}

// accepted takes a push that passed, or that had nothing left in it.
func (s *bisection) accepted(pushed []offeredChange) {
	if len(pushed) > 0 {
		s.blamed = 0
	}
	if len(s.trial) == 0 || len(pushed) == 0 {
		*s = bisection{blamed: s.blamed}
		return
	}
	tried := s.admitted()
	s.proven = true
	s.halve(slices.DeleteFunc(s.suspects, func(c offeredChange) bool { return tried.Has(c.Change) }))
}

// halve tries the older half, so that the changes of one file keep their order.
func (s *bisection) halve(suspects []offeredChange) {
	s.suspects, s.trial = suspects, slices.Clone(suspects[:(len(suspects)+1)/2])
}

// firstOfEach returns the first change for each key that is not in seen, which it adds to.
func firstOfEach[K comparable](changes []offeredChange, seen sets.Set[K], key func(offeredChange) K) (first []offeredChange) {
	for _, c := range changes {
		if !seen.Has(key(c)) {
			seen.Insert(key(c))
			first = append(first, c)
		}
	}
	return first
}

// mentionsPath reports whether words name a path, and not a longer one that ends in it.
func mentionsPath(words, path string) bool {
	before, _, found := strings.Cut(words, path)
	return found && (before == "" || strings.ContainsAny(before[len(before)-1:], " \t\n:=\"'`([") ||
		strings.HasSuffix(before, " a/") || strings.HasSuffix(before, " b/"))
}
