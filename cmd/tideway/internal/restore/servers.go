package restore

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/spoke/apply/order"
	"tideway.dev/tideway/spoke/manifest"
)

// webhookServers returns the Services that the steps create for the mutating and conversion webhooks among the steps.
// A Service without a selector is not included, because its server does not run on the cluster.
func webhookServers(steps []Step) []manifest.Identity {
	called := sets.New[manifest.Identity]()
	for _, s := range steps {
		for _, config := range clientConfigs(s.object) {
			called.Insert(serviceOf(config))
		}
	}
	var servers []manifest.Identity
	for _, s := range steps {
		if s.writes() && called.Has(s.object.Identity) && manifest.Get[manifest.Fields](s.object.Fields(), "spec", "selector") != nil {
			servers = append(servers, s.object.Identity)
		}
	}
	return servers
}

// clientConfigs returns the clientConfig of each mutating or conversion webhook that an object declares.
func clientConfigs(o export.FolderObject) (configs []manifest.Fields) {
	switch o.GroupKind {
	case export.CRDKind:
		configs = append(configs, manifest.Get[manifest.Fields](o.Fields(), "spec", "conversion", "webhook", "clientConfig"))
	case mutatingWebhookKind:
		for _, webhook := range manifest.MapsAt(o.Fields(), "webhooks") {
			configs = append(configs, manifest.Get[manifest.Fields](webhook, "clientConfig"))
		}
	}
	return configs
}

// serviceOf returns the Service that a webhook's clientConfig names. Its name is "" for a webhook with a URL.
func serviceOf(clientConfig manifest.Fields) manifest.Identity {
	service := manifest.Get[manifest.Fields](clientConfig, "service")
	return manifest.Identity{GroupKind: serviceKind, Namespace: manifest.Get[string](service, "namespace"), Name: manifest.Get[string](service, "name")}
}

// serverSet knows which objects have to exist before the mutating webhooks, so that the webhooks' servers can start.
type serverSet struct {
	// podsByNamespace has the selectors of the servers' Services.
	podsByNamespace map[string][]labels.Selector
	// injectedByNamespace has the selectors of the Pods that a webhook changes in the namespace of its own server.
	injectedByNamespace map[string][]labels.Selector
}

func newServerSet(services []manifest.Identity, folder objectSet) serverSet {
	set := serverSet{podsByNamespace: map[string][]labels.Selector{}, injectedByNamespace: map[string][]labels.Selector{}}
	for _, id := range services {
		selector := selectorFrom(manifest.Fields{"matchLabels": manifest.LookUp(folder[id].Fields(), "/spec/selector")})
		set.podsByNamespace[id.Namespace] = append(set.podsByNamespace[id.Namespace], selector)
	}
	for _, configuration := range folder.ofKind(mutatingWebhookKind) {
		for _, webhook := range manifest.MapsAt(configuration.Fields(), "webhooks") {
			name := serviceOf(manifest.Get[manifest.Fields](webhook, "clientConfig")).Namespace
			namespace := labels.Merge(folder[manifest.Identity{GroupKind: namespaceKind, Name: name}].Labels, labels.Set{corev1.LabelMetadataName: name})
			isForPods := len(podRules(manifest.MapsAt(webhook, "rules"))) > 0
			if isForPods && selectorFrom(manifest.Get[manifest.Fields](webhook, "namespaceSelector")).Matches(namespace) {
				set.injectedByNamespace[name] = append(set.injectedByNamespace[name], selectorFrom(manifest.Get[manifest.Fields](webhook, "objectSelector")))
			}
		}
	}
	return set
}

// needs reports whether an object is restored before the mutating webhooks. A server may depend on anything in its namespace,
// so only the workloads that evidently wait for a webhook are left for later.
func (s serverSet) needs(o export.FolderObject) bool {
	servers, hasServer := s.podsByNamespace[o.Namespace]
	switch {
	case o.Namespace == metav1.NamespaceSystem:
		// No Pod starts without the network plugin and the DNS server, which usually run in kube-system.
		return len(s.podsByNamespace) > 0
	case !hasServer || order.StageOf(o.GroupKind) <= order.PodInputs:
		return hasServer
	}
	template := manifest.Get[manifest.Fields](o.Fields(), "spec", "template")
	selectsPods := func(selector labels.Selector) bool {
		return template != nil && selector.Matches(labels.Set(manifest.Labels(template)))
	}
	waitsForWebhook := len(o.Record.Admitted) > 0 || slices.ContainsFunc(s.injectedByNamespace[o.Namespace], selectsPods)
	return !waitsForWebhook || slices.ContainsFunc(servers, selectsPods)
}

// selectorFrom parses a label selector. An empty selector matches everything, and an invalid one nothing.
func selectorFrom(fields manifest.Fields) labels.Selector {
	var parsed metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &parsed) != nil {
		return labels.Nothing()
	}
	selector, err := metav1.LabelSelectorAsSelector(&parsed)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}
