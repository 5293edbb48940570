package commitmsg

import (
	"regexp"
	"slices"
	"strings"
)

// Actor is the kind of writer that has made a change.
type Actor string

// The values of the Tideway-Actor trailer.
const (
	// ActorManual is a person, or a script that runs a person's tools.
	ActorManual Actor = "manual"
	// ActorDelivered is Flux, Argo CD, Helm under one of them, or Tideway.
	ActorDelivered Actor = "delivered"
	// ActorController is the control plane, or a controller on the cluster.
	ActorController Actor = "controller"
	// ActorUnknown is for a change of which neither the user nor the field manager tells.
	ActorUnknown Actor = "unknown"
)

// Actors lists every Actor.
var Actors = []Actor{ActorManual, ActorDelivered, ActorController, ActorUnknown}

// These patterns match the names of field managers. A client that sets no such name gets the first word of its User-Agent.
var (
	deliveryManager = regexp.MustCompile(`^(kustomize-controller|helm-controller|argocd.*|tideway.*)$`)
	manualManager   = regexp.MustCompile(`(?i)^(kubectl.*|oc|helm|flux|k9s|kapp|kn|istioctl|kubeadm|eksctl|curl|mozilla|node-fetch|` +
		`lens|freelens|headlamp.*|dashboard.*|terraform.*|hashicorp|pulumi.*|tideway-(restore.*|rollout))(\.exe)?$`)
	controllerManager = regexp.MustCompile(`(?i)^(kube-.*|kubelet|k3s.*|rke2.*|eks.*|karpenter|cainjector|istiod|pilot-discovery)$|` +
		`controller|operator|manager|autoscaler|scheduler|provisioner|reconciler|agent`)
)

// These patterns match the names of users.
var (
	deliveryAccount = regexp.MustCompile(`^system:serviceaccount:[^:]+:` +
		`(kustomize-controller|helm-controller|argocd-manager|argocd-server|.*argocd-application-controller)$`)
	// controlPlaneUser also has the users as which EKS and AKS manage a cluster.
	controlPlaneUser = regexp.MustCompile(`^(system:|eks:|aksService$|hcpService$)`)
)

// peopleInSystem are the users with the prefix "system:" that are no part of the cluster.
var peopleInSystem = []string{"system:admin", "system:anonymous", "system:unsecured"}

// ActorOf returns the kind of writer behind a change. user and manager are empty if they are not known.
//
// A client chooses its own field manager, but not its user. So a person stays manual under any field manager.
func ActorOf(user, manager string) Actor {
	byManager := actorOfManager(manager)
	account, isAccount := strings.CutPrefix(user, "system:serviceaccount:")
	switch {
	case user == "":
		return byManager
	case !controlPlaneUser.MatchString(user) || slices.Contains(peopleInSystem, user):
		return ActorManual
	case !isAccount:
		return ActorController
	case deliveryAccount.MatchString(user):
		return ActorDelivered
	case byManager != ActorUnknown:
		return byManager
	case strings.HasPrefix(account, "tideway-system:"):
		return ActorDelivered
	case manager != "" || strings.HasPrefix(account, "kube-system:") || controllerManager.MatchString(account):
		return ActorController
	default:
		// A delete has no field manager, and the account may be a pipeline's as well as a controller's.
		return ActorUnknown
	}
}

func actorOfManager(manager string) Actor {
	switch {
	case manualManager.MatchString(manager):
		return ActorManual
	case deliveryManager.MatchString(manager):
		return ActorDelivered
	case controllerManager.MatchString(manager):
		return ActorController
	default:
		return ActorUnknown
	}
}

// ToolOf returns the program behind a field manager. kubectl has a field manager for each of its commands.
func ToolOf(manager string) string {
	if strings.HasPrefix(manager, "kubectl") {
		return "kubectl"
	}
	return manager
}
