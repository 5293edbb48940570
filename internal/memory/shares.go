package memory

const (
	// MinEvaluation is the least memory that an evaluation of a module is given.
	MinEvaluation = 64 << 20
	// minUncounted is the least memory that is left for what no Go runtime counts, such as code and the sockets' buffers.
	minUncounted = 64 << 20
)

// Limits are the limits that the hub has been given. 0 means no limit.
type Limits struct {
	// Container is the limit of the cgroup, and Go is the value of GOMEMLIMIT.
	Container, Go int64
	// Evaluation is what the user allows one evaluation of a module. It is never 0.
	Evaluation int64
}

// Shares say how much memory each part of the hub may use.
type Shares struct {
	// Hub is the limit of the hub's own Go runtime. It is 0 if there is no limit.
	Hub int64
	// Evaluation is the limit of one evaluation. EvaluationIsAtMaximum is true if the container has no room for a higher one.
	Evaluation            int64
	EvaluationIsAtMaximum bool
}

// Divide shares the container's memory out. One evaluation gets at most a quarter. The hub gets what is left after all the
// evaluations and a sixteenth for what Go does not count, but no more than GOMEMLIMIT.
//
// The hub's chart works out its GOMEMLIMIT in the same way.
func Divide(limits Limits) Shares {
	if limits.Container == 0 {
		return Shares{Hub: limits.Go, Evaluation: limits.Evaluation}
	}
	maximum := max(limits.Container/4, MinEvaluation)
	evaluation := min(limits.Evaluation, maximum)
	left := limits.Container - EvaluationBudget(evaluation) - max(limits.Container/16, minUncounted)
	// In a container that is too small for all the shares, the hub still needs enough to run.
	hub := max(left, limits.Container/8*3)
	return Shares{Hub: lower(hub, limits.Go), Evaluation: evaluation, EvaluationIsAtMaximum: evaluation == maximum}
}

// FirstTry returns the memory with which an evaluation is tried before it is given its full limit.
func FirstTry(full int64) int64 { return max(full/4, MinEvaluation) }

// EvaluationBudget returns the memory of all evaluations together. It is enough for four first tries, or for two first
// tries beside one evaluation with the full limit.
func EvaluationBudget(full int64) int64 { return max(4*FirstTry(full), full+2*FirstTry(full)) }
