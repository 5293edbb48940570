package compat

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/test/fleet"
)

const leaseKey = "Lease/" + fleet.HubNamespace + "/tideway-default"

// requireObjectsAreReadable checks today's CRDs. An API server drops the fields that a schema lacks when it reads an object.
func (u *upgrade) requireObjectsAreReadable() {
	var lost []string
	for cluster, recorded := range u.recorded {
		for _, key := range recorded.keys() {
			require.Contains(u.t, u.loaded[cluster].keys(), key)
			lost = append(lost, losses(cluster+": "+key, recorded[key].Object, u.loaded[cluster][key].Object)...)
		}
	}
	require.Empty(u.t, lost)
}

// reconcileEverything returns once today's hub has reconciled every object, and has come to the recorded status again.
// The recorded statuses say Ready already, so only the answer to a new request shows that the hub has looked.
func (u *upgrade) reconcileEverything() {
	// A hub that has only just started answers some requests before it has reached the clusters. The second round comes after that.
	for _, token := range []string{"after-the-upgrade", "once-more"} {
		for _, object := range u.recorded["hub"] {
			if isReconciled(object) {
				u.request(object, token)
			}
		}
		fleet.Eventually(u.t, func() error {
			var differences []string
			for key, recorded := range u.recorded["hub"] {
				if isReconciled(recorded) {
					differences = append(differences, u.statusDifferences(key, recorded, token)...)
				}
			}
			if len(differences) > 0 {
				return errors.New(strings.Join(differences, "\n"))
			}
			return nil
		})
	}
}

func (s *servers) request(object *unstructured.Unstructured, token string) {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, meta.ReconcileRequestAnnotation, token)
	require.NoError(s.t, s.Hub.Client.Patch(s.t.Context(), object.DeepCopy(), client.RawPatch(types.MergePatchType, patch)))
}

// waitUntilSettled waits until the hub has answered a request for the object, and has nothing pending for it.
func (r *recorder) waitUntilSettled(object *unstructured.Unstructured) {
	const token = "before-the-upgrade"
	r.request(object, token)
	fleet.Eventually(r.t, func() error {
		live := r.current(object)
		pending, _, _ := unstructured.NestedInt64(live.Object, "status", "pending")
		if lastHandledRequest(live) != token || pending > 0 {
			return fmt.Errorf("%s %s still has the status %v", live.GetKind(), live.GetName(), live.Object["status"])
		}
		return nil
	})
}

// current returns an object as the hub cluster has it now.
func (s *servers) current(object *unstructured.Unstructured) *unstructured.Unstructured {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	require.NoError(s.t, s.Hub.Client.Get(s.t.Context(), client.ObjectKeyFromObject(object), live))
	return live
}

func lastHandledRequest(object *unstructured.Unstructured) string {
	token, _, _ := unstructured.NestedString(object.Object, "status", "lastHandledReconcileAt")
	return token
}

// volatileStatus are the fields of a status that an upgrade may change: wording, facts about the test's own servers, and
// those about the commit that migrates a folder. Conditions are compared by their types instead.
var volatileStatus = []string{
	"conditions", "lastHandledReconcileAt", "message", "fix", "credentialExpiresAt", "kubernetesVersion", "lastCommit", "lastPushTime", "lastDelay",
}

func (u *upgrade) statusDifferences(key string, recorded *unstructured.Unstructured, token string) []string {
	live := u.current(recorded)
	if lastHandledRequest(live) != token {
		return []string{key + " has not been reconciled"}
	}
	differences := losses(key+" status", recorded.Object["status"], live.Object["status"], volatileStatus...)
	// The first wave is the agent's cluster. It counts as unreachable until the agent has dialled in, which starts its soak again.
	differences = slices.DeleteFunc(differences, func(difference string) bool { return strings.Contains(difference, ".waves[0].soakingSince ") })
	for _, was := range conditions.UnstructuredGetter(recorded).GetConditions() {
		// Attributing is Unknown after every start, until an audit event arrives.
		if was.Type == "Attributing" {
			continue
		}
		is := conditions.Get(conditions.UnstructuredGetter(live), was.Type)
		if is == nil || is.Status != was.Status || is.Reason != was.Reason {
			differences = append(differences, fmt.Sprintf("%s had %s=%s/%s, and now has %v", key, was.Type, was.Status, was.Reason, is))
		}
	}
	return differences
}

// changedByRequests are the fields that reconcileEverything changes. The digest of a declaration covers the request's annotation.
var changedByRequests = []string{"status", "managedFields", meta.ReconcileRequestAnnotation, "tideway.dev/declaration"}

// requireNothingHasChanged covers the keys, the inventories, the markers, the pins and all that was delivered.
func (u *upgrade) requireNothingHasChanged() {
	var changes []string
	for name, cluster := range u.clusters() {
		live := listObjects(u.t, cluster)
		for _, key := range live.without(u.loaded[name]).keys() {
			changes = append(changes, name+": "+key+" is new")
		}
		for key, recorded := range u.recorded[name] {
			switch {
			case live[key] == nil:
				changes = append(changes, name+": "+key+" is gone")
			case key == leaseKey:
				// Today's hub has taken the Lease.
			case key == ingressKey:
				// The hub publishes this ConfigMap at every start, with the image of its own version.
				changes = append(changes, losses(name+": "+key, recorded.Object["data"], live[key].Object["data"], "image")...)
			case isReconciled(recorded):
				changes = append(changes, losses(name+": "+key, recorded.Object, live[key].Object, changedByRequests...)...)
			default:
				changes = append(changes, losses(name+": "+key, recorded.Object, live[key].Object)...)
			}
		}
	}
	require.Empty(u.t, changes)
	// Applying an object again as it is would leave no trace in the object.
	require.Empty(u.t, u.spokeWrites.all(), "the hub has written to the spoke")
	require.Empty(u.t, u.newCommits(), "the hub has committed")
}

// requireLeaseAndAuditTokenWork checks what other programs still rely on during an upgrade: old replicas, and API servers.
func (u *upgrade) requireLeaseAndAuditTokenWork() {
	lease := &coordinationv1.Lease{}
	require.NoError(u.t, u.Hub.Client.Get(u.t.Context(), client.ObjectKeyFromObject(u.recorded["hub"][leaseKey]), lease))
	require.NotEmpty(u.t, lease.Spec.HolderIdentity, "an old replica could lead beside the new one")

	authorities := x509.NewCertPool()
	require.True(u.t, authorities.AppendCertsFromPEM(u.secretValue(u.recorded["hub"][hubKeysKey], "ca.crt")))
	apiServer := &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: authorities, ServerName: "hub.test"}, DisableKeepAlives: true,
	}}
	batch := strings.NewReader(`{"apiVersion": "audit.k8s.io/v1", "kind": "EventList", "items": []}`)
	request, err := http.NewRequestWithContext(u.t.Context(), http.MethodPost, "https://"+u.ingressAddress+"/audit-webhook/east", batch)
	require.NoError(u.t, err)
	request.Header.Set("Authorization", "Bearer "+string(secretData(u.Hub, fleet.HubNamespace, "audit-east")["auditToken"]))
	response, err := apiServer.Do(request)
	require.NoError(u.t, err)
	defer response.Body.Close()
	require.Less(u.t, response.StatusCode, http.StatusMultipleChoices)
}
