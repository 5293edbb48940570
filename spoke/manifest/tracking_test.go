package manifest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheInstanceLabelIsDroppedOnlyIfArgoCDTracksByIt(t *testing.T) {
	for _, c := range []struct {
		name       string
		managers   []string
		trackingID string
		selector   bool
		dropped    bool
	}{
		{name: "only Argo CD has set the label", managers: []string{"argocd-controller"}, dropped: true},
		{name: "a person has set it", managers: []string{"kubectl"}},
		{name: "both have set it", managers: []string{"argocd-controller", "kubectl"}, trackingID: "shop:x"},
		{name: "the tracking annotation has the same name", trackingID: "shop:x", dropped: true},
		{name: "the tracking annotation has another name", managers: []string{"argocd-controller"}, trackingID: "other:x"},
		{name: "a selector depends on the label", managers: []string{"argocd-controller"}, selector: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			object := Fields{"metadata": Fields{"labels": Fields{InstanceLabel: "shop"}}}
			Annotate(object, ArgoTrackingAnnotation, c.trackingID)
			if c.selector {
				object["spec"] = Fields{"selector": Fields{InstanceLabel: "shop"}}
			}
			var managed managedFields
			for _, manager := range c.managers {
				managed = append(managed, managerEntry{manager: manager, ownsAll: true})
			}
			managed.dropArgoInstance(object)
			require.Equal(t, c.dropped, Labels(object) == nil)
		})
	}
}
