package agent

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRepeat(t *testing.T) {
	type outcome struct {
		next nextRun
		err  error
	}
	done := nextRun{done: true}
	permanent := permanentError{errors.New("no invite")}
	for _, c := range []struct {
		name             string
		runs             []outcome
		want             error
		minTime, maxTime time.Duration
	}{
		{name: "a task that is done is not run again", runs: []outcome{{next: done}}},
		{
			name: "a success is followed by the task's own pause", runs: []outcome{{next: nextRun{after: time.Hour}}, {next: done}},
			minTime: time.Hour, maxTime: time.Hour,
		},
		{
			name:    "a failure is retried with backoff, whatever the task asks for",
			runs:    []outcome{{done, errors.New("down")}, {next: done}},
			minTime: 250 * time.Millisecond, maxTime: 600 * time.Millisecond,
		},
		{name: "a permanent failure is returned", runs: []outcome{{err: permanent}}, want: permanent},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				runs := 0
				err := repeat(t.Context(), "Failed", func() (nextRun, error) {
					run := c.runs[runs]
					runs++
					return run.next, run.err
				})
				require.Equal(t, c.want, err)
				require.Len(t, c.runs, runs)
				require.WithinRange(t, time.Now(), start.Add(c.minTime), start.Add(c.maxTime))
			})
		})
	}
}

func TestWhichFailuresEndAnEnrolment(t *testing.T) {
	for _, c := range []struct {
		name string
		err  error
		want bool
	}{
		{"a rejected invite stays rejected", hubRefusal{status: http.StatusForbidden}, true},
		{"a server that is not the hub gets no second try", errUntrusted, true},
		{"a rate limit passes", hubRefusal{status: http.StatusTooManyRequests}, false},
		{"a hub that is starting will answer later", hubRefusal{status: http.StatusServiceUnavailable}, false},
		{"a network failure passes", connectionError(errors.New("connection refused")), false},
	} {
		t.Run(c.name, func(t *testing.T) { require.Equal(t, c.want, isFinal(c.err)) })
	}
}
