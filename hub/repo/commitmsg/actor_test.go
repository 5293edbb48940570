package commitmsg

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestActorOf(t *testing.T) {
	const account = "system:serviceaccount:"
	for _, tc := range []struct {
		user, manager string
		want          Actor
	}{
		{"", "kubectl-edit", ActorManual},
		{"", "helm", ActorManual},
		{"", "tideway-restore", ActorManual},
		{"", "helm-controller", ActorDelivered},
		{"", "argocd-controller", ActorDelivered},
		{"", "tideway-wavefront", ActorDelivered},
		{"", "cluster-autoscaler", ActorController},
		{"", "Go-http-client", ActorUnknown},
		{"", "", ActorUnknown},
		{"alice", "kustomize-controller", ActorManual},
		{"system:admin", "", ActorManual},
		{"system:kube-controller-manager", "", ActorController},
		{"eks:addon-manager", "kubectl-client-side-apply", ActorController},
		{account + "flux-system:helm-controller", "helm", ActorDelivered},
		{account + "flux-system:kustomize-controller", "", ActorDelivered},
		{account + "shop:tenant", "kustomize-controller", ActorDelivered},
		{account + "ci:deployer", "helm", ActorManual},
		{account + "ci:deployer", "", ActorUnknown},
		{account + "db:postgres", "Go-http-client", ActorController},
		{account + "kube-system:generic-garbage-collector", "", ActorController},
	} {
		assert.Equal(t, tc.want, ActorOf(tc.user, tc.manager), "%s as %s", tc.manager, tc.user)
	}
}
