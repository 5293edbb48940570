// Package problem carries a condition's reason along with an error.
package problem

import (
	"errors"
	"fmt"
)

// Problem is the reason and the message of a condition that is not True. The message names the cause and the fix.
type Problem struct {
	Reason  string
	Message string
}

// New returns a Problem with a formatted message.
func New(reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string { return p.Message }

// From returns the Problem in err's chain, or makes one with the fallback reason. It returns nil for nil.
func From(err error, fallback string) *Problem {
	if err == nil {
		return nil
	}
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	return &Problem{Reason: fallback, Message: err.Error()}
}
