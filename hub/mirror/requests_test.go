package mirror

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARequestThatNoEarlierMirrorHasServedIsReportedAsWaiting(t *testing.T) {
	var reported bool
	mirror := newTarget(Config{}, nil, nil, func() { reported = true })
	mirror.ledger.contacted = true
	asked := &trackedRequest{stage: unchecked}

	mirror.settle(&planResult{planInput: planInput{unchecked: []*trackedRequest{asked}}})
	require.Contains(t, mirror.outcomeOf(asked).Message, "the delay")
	require.True(t, reported)
}
