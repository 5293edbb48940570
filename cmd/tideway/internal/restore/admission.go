package restore

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"tideway.dev/tideway/spoke/manifest"
)

// holdWebhooks returns the overrides for a MutatingWebhookConfiguration while the other objects are created.
//
// A webhook whose server is down must not block those objects, so its failures are ignored meanwhile. A webhook for Pods alone
// keeps its policy, so that no controller starts a Pod without its sidecar, unless the restore itself creates Pods.
// If the documents may hold what the webhooks have added before, the webhooks see nothing but Pods, and so add nothing twice.
func holdWebhooks(configuration manifest.Fields, createsPods, mayHoldAdmitted bool) overrides {
	held := overrides{}
	for i, webhook := range manifest.MapsAt(configuration, "webhooks") {
		pointer := "/webhooks/" + strconv.Itoa(i)
		rules := manifest.MapsAt(webhook, "rules")
		isForPodsAlone := !slices.ContainsFunc(rules, func(rule manifest.Fields) bool {
			return slices.ContainsFunc(manifest.Get[manifest.List](rule, "resources"), func(resource manifest.Value) bool {
				name, _ := resource.(string)
				return name != "pods" && !strings.HasPrefix(name, "pods/")
			})
		})
		switch {
		case mayHoldAdmitted && createsPods:
			held[pointer+"/rules"] = nil
		case mayHoldAdmitted && !isForPodsAlone:
			held[pointer+"/rules"] = podRules(rules)
		case (createsPods || !isForPodsAlone) && webhook["failurePolicy"] != "Ignore":
			held[pointer+"/failurePolicy"] = "Ignore"
		}
	}
	return held
}

// everyWebhookHold returns overrides that change nothing, for each field that holdWebhooks may have changed in an earlier run.
func everyWebhookHold(configuration manifest.Fields) overrides {
	held := overrides{}
	for i := range manifest.MapsAt(configuration, "webhooks") {
		held["/webhooks/"+strconv.Itoa(i)+"/rules"] = nil
		held["/webhooks/"+strconv.Itoa(i)+"/failurePolicy"] = nil
	}
	return held.undoneBy(configuration)
}

// podRules returns the rules of a webhook that match Pods, narrowed to Pods.
func podRules(rules []manifest.Fields) manifest.List {
	narrowed := manifest.List{}
	for _, rule := range rules {
		has := func(key string, values ...manifest.Value) bool {
			return slices.ContainsFunc(manifest.Get[manifest.List](rule, key), func(v manifest.Value) bool { return slices.Contains(values, v) })
		}
		if has("apiGroups", "", "*") && has("resources", "pods", "*", "*/*") {
			rule = maps.Clone(rule)
			rule["apiGroups"], rule["resources"] = manifest.List{""}, manifest.List{"pods"}
			narrowed = append(narrowed, rule)
		}
	}
	return narrowed
}

// holdQuota returns the overrides for a ResourceQuota while the workloads are created. The quota limits their Pods from the
// start. It does not count the workloads and the custom resources themselves yet, because they may be older than the quota.
func holdQuota(quota manifest.Fields) overrides {
	held := overrides{}
	for resource := range manifest.Get[manifest.Fields](quota, "spec", "hard") {
		if strings.HasPrefix(resource, "count/") && resource != "count/pods" || resource == "replicationcontrollers" {
			held[manifest.ChildPointer("/spec/hard", resource)] = nil
		}
	}
	return held
}

// holdPodSecurity returns the overrides for a namespace while the restore creates bare Pods in it, which may be older than the
// namespace's Pod Security level.
func holdPodSecurity(namespace manifest.Fields) overrides {
	level := manifest.ChildPointer("/metadata/labels", "pod-security.kubernetes.io/enforce")
	if manifest.LookUp(namespace, level) == nil {
		return nil
	}
	return overrides{level: nil}
}
