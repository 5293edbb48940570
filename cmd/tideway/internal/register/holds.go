package register

import (
	"context"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
)

// warnOfHolds names the targets whose holds the hub could no longer remove once a cluster has left.
// A user who may not list the targets gets no warning, and may still remove the cluster.
func (h *HubClient) warnOfHolds(ctx context.Context, cluster string) {
	var targets v1alpha1.GitTargetList
	if err := h.client.List(ctx, &targets); err != nil {
		return
	}
	for _, target := range targets.Items {
		if string(target.Spec.ClusterProviderRef.Name) == cluster && len(target.Status.Holds) > 0 {
			h.printLine("GitTarget %s/%s holds %s, which Flux would skip for good once the cluster has left: delete that target first.",
				target.Namespace, target.Name, phrase.Count(len(target.Status.Holds), "object"))
		}
	}
}
