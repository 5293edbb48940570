package restore

import (
	"cmp"
	"slices"
	"strings"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/spoke/apply/order"
	"tideway.dev/tideway/spoke/manifest"
)

// phase is a large part of a restore. The rules that shape objects and Pods come before those objects. The rules that only
// refuse objects come last, because an object may be older than a rule that would refuse it.
type phase int

// The phases, first to last.
const (
	// basePhase has the kinds, the namespaces, what every namespace may need, and the Services with a chosen address or port.
	basePhase phase = iota
	// serversPhase has the namespaces in which the servers of mutating and conversion webhooks run.
	serversPhase
	// mutatingPhase has the mutating webhooks and policies, which add again what the documents leave out.
	mutatingPhase
	mainPhase
	// deliveryPhase has the objects of Flux and Argo CD, which would otherwise create objects before the restore does.
	deliveryPhase
	// refusingPhase has the APIServices, and the validating webhooks and policies.
	refusingPhase
)

// position is the place of a step in the order. Steps with the same position are applied concurrently.
type position struct {
	phase phase
	stage order.KindStage
	// slot orders the steps within a stage.
	slot slot
}

type slot int

const (
	usualSlot slot = iota
	// podsSlot has the bare Pods.
	podsSlot
	// limitsSlot follows the claims, ConfigMaps and bare Pods, which a limit must not refuse, and precedes everything that makes Pods.
	limitsSlot
	// irreplaceableSlot has the custom resources that must be complete before their operator or their owner sees them.
	irreplaceableSlot
)

func (a position) compare(b position) int {
	return cmp.Or(cmp.Compare(a.phase, b.phase), cmp.Compare(a.stage, b.stage), cmp.Compare(a.slot, b.slot))
}

// planOrder gives each step its position, and sorts the steps.
func (p *Plan) planOrder() {
	p.webhookServers = webhookServers(p.Steps)
	servers := newServerSet(p.webhookServers, p.folder)
	mayHoldAdmitted := p.mayHoldAdmitted()
	for i := range p.Steps {
		p.Steps[i].position = positionOf(p.Steps[i].object, servers.needs(p.Steps[i].object), mayHoldAdmitted)
	}
	// The steps of one position run concurrently, so the rest of the order is for the reader.
	slices.SortStableFunc(p.Steps, func(a, b Step) int {
		return cmp.Or(a.position.compare(b.position), cmp.Compare(a.Kind, b.Kind), a.Identity().Compare(b.Identity()))
	})
}

// positionOf returns an object's place in the order. The other arguments are the results of serverSet.needs and Plan.mayHoldAdmitted.
func positionOf(o export.FolderObject, neededByServers, mayHoldAdmitted bool) position {
	at := position{phase: mainPhase, stage: order.StageOf(o.GroupKind), slot: usualSlot}
	if neededByServers {
		at.phase = serversPhase
	}
	isMutatingPolicy := at.stage == order.Admission && strings.HasPrefix(o.Kind, "MutatingAdmissionPolicy")
	switch {
	case o.GroupKind == mutatingWebhookKind, isMutatingPolicy && !mayHoldAdmitted:
		at.phase = mutatingPhase
	case at.stage >= order.APIServices:
		at.phase = refusingPhase
	case isDeliverer(o.GroupKind):
		at.phase = deliveryPhase
	case isApproval(o.GroupKind):
		// A rejection has to exist before the hub sees the rollout that it is for.
		at.stage, at.slot = order.PodInputs, approvalSlot(o)
	case o.Namespace == "" && at.stage <= order.PodInputs, o.GroupKind == serviceKind && choosesAddress(o.Fields()):
		at.phase = basePhase
	case o.GroupKind == podKind:
		at.stage, at.slot = order.PodInputs, podsSlot
	case o.GroupKind == quotaKind, o.GroupKind == limitRangeKind:
		at.stage, at.slot = order.PodInputs, limitsSlot
	case at.stage == order.CustomResources && (o.Record.Generated || o.Record.Status != nil):
		at.stage, at.slot = order.PodInputs, irreplaceableSlot
	}
	return at
}

// choosesAddress reports whether a Service names an address or a port that the cluster could assign to another Service.
func choosesAddress(service manifest.Fields) bool {
	spec := manifest.Get[manifest.Fields](service, "spec")
	return hasClusterIP(service) || spec["healthCheckNodePort"] != nil || spec["loadBalancerIP"] != nil ||
		slices.ContainsFunc(manifest.MapsAt(spec, "ports"), func(port manifest.Fields) bool { return port["nodePort"] != nil })
}

func hasClusterIP(service manifest.Fields) bool {
	first, _ := manifest.At(manifest.Get[manifest.List](service, "spec", "clusterIPs"), 0).(string)
	address := cmp.Or(manifest.Get[string](service, "spec", "clusterIP"), first)
	return address != "" && address != "None"
}
