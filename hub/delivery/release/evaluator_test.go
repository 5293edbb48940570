package release

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/internal/memory"
)

// fakeModule fails after a second if it is given less memory than it needs, and otherwise succeeds after its time.
type fakeModule struct {
	needsMiB int64
	takes    time.Duration
}

var fakeModules = map[string]fakeModule{
	"small": {10, time.Second}, "slow": {10, time.Minute}, "large": {300, time.Second}, "large and slow": {300, time.Minute},
	"greedy": {9000, 0},
}

// fakeChildren runs fakeModules by the name in the request, and adds up the memory that they may use at the same time.
type fakeChildren struct {
	mu            sync.Mutex
	allowed, peak int64
}

func (f *fakeChildren) allow(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.allowed += bytes
	f.peak = max(f.peak, f.allowed)
}

func (f *fakeChildren) run(limits cue.Limits, _ context.Context, request cue.EvalRequest) (*cue.EvalResult, error) { //nolint:revive // This is a runFunc.
	f.allow(limits.Memory)
	defer f.allow(-limits.Memory)
	m := fakeModules[request.Name]
	if m.needsMiB<<20 > limits.Memory {
		time.Sleep(time.Second)
		return nil, cue.ErrOutOfMemory
	}
	time.Sleep(m.takes)
	return &cue.EvalResult{}, nil
}

func requestFor(module string) cue.EvalRequest {
	return cue.EvalRequest{EvalInput: cue.EvalInput{Name: module}}
}

func TestAnEvaluationGetsItsTurnAndAllStayWithinTheBudget(t *testing.T) {
	for why, c := range map[string]struct {
		// Each of the busy namespaces asks for twenty evaluations of the module others.
		busy           []string
		others, module string
		within         time.Duration
	}{
		"beside one slow namespace":          {[]string{"a"}, "slow", "small", time.Second},
		"beside two slow namespaces":         {[]string{"a", "b"}, "slow", "small", time.Second},
		"beside a large and slow namespace":  {[]string{"a"}, "large and slow", "small", time.Second},
		"a large module beside a slow one":   {[]string{"a"}, "slow", "large", 2 * time.Second},
		"a large module beside a greedy one": {[]string{"a"}, "greedy", "large", 5 * time.Second},
		"many slow namespaces take turns":    {[]string{"a", "b", "c", "d", "e"}, "slow", "small", 62 * time.Second},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var children fakeChildren
				var others sync.WaitGroup
				defer others.Wait()
				e := newEvaluator(cue.DefaultLimits, children.run)
				for _, namespace := range c.busy {
					for range 20 {
						others.Go(func() { _, _ = e.evaluate(t.Context(), namespace, requestFor(c.others), false) })
					}
				}
				time.Sleep(5500 * time.Millisecond)

				started := time.Now()
				result, err := e.evaluate(t.Context(), "innocent", requestFor(c.module), false)
				require.NoError(t, err)
				require.LessOrEqual(t, time.Since(started), c.within)
				require.Equal(t, c.module == "large", result.NeededFullMemory)
				others.Wait()
				require.LessOrEqual(t, children.peak, memory.EvaluationBudget(cue.DefaultLimits.Memory))
			})
		})
	}
}
