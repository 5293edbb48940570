package manifest

import (
	"errors"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ComputeStatus returns what kstatus makes of a live object. kstatus panics on some malformed statuses, and a spoke must not
// be able to stop the hub, so such a status is an error.
func ComputeStatus(live *unstructured.Unstructured) (_ *status.Result, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the status is malformed")
		}
	}()
	return status.Compute(live)
}
