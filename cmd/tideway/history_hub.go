package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/server/overview"
)

// unaskedHubTimeout is how long history waits for a hub that the user has not named. The clone can be read without one.
const unaskedHubTimeout = 3 * time.Second

// askHub returns the GitTargets in the namespaces of some targets, each of which is given as namespace/name.
func askHub(ctx context.Context, cluster kubeconfigFlags, targets []string) (overview.FleetObjects, error) {
	namespaces := sets.New[string]()
	for _, target := range targets {
		if namespace, _, isTarget := strings.Cut(target, "/"); isTarget {
			namespaces.Insert(namespace)
		}
	}
	if len(namespaces) == 0 {
		return overview.FleetObjects{}, nil
	}
	timeout := unaskedHubTimeout
	if cluster.given() {
		timeout = requestTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	// Neither discovery nor a credential plugin ends with the context, so the hub is read in the background.
	type answer struct {
		fleet overview.FleetObjects
		err   error
	}
	answered := make(chan answer, 1)
	go func() {
		fleet, err := readTargets(ctx, cluster, namespaces)
		answered <- answer{fleet, err}
	}()
	select {
	case a := <-answered:
		return a.fleet, a.err
	case <-ctx.Done():
		return overview.FleetObjects{}, ctx.Err()
	}
}

// readTargets lists the GitTargets in each namespace that the user may read, and finds out which shards have stopped.
func readTargets(ctx context.Context, cluster kubeconfigFlags, namespaces sets.Set[string]) (fleet overview.FleetObjects, _ error) {
	config, err := cluster.load("")
	if err != nil {
		return fleet, err
	}
	if !cluster.given() && config.ExecProvider != nil {
		// A cluster that the user has not named must not ask for a password.
		config.ExecProvider.StdinUnavailable = true
	}
	reader, err := client.New(config, client.Options{Scheme: hub.NewScheme()})
	if err != nil {
		return fleet, err
	}
	var targets []v1alpha1.GitTarget
	var denied error
	for namespace := range namespaces {
		var list v1alpha1.GitTargetList
		if err := reader.List(ctx, &list, client.InNamespace(namespace)); apierrors.IsForbidden(err) {
			denied = err
		} else if err != nil {
			return fleet, err
		}
		targets = append(targets, list.Items...)
	}
	// A tenant may not list the providers, and then cannot tell whether the hub is running.
	var providers v1alpha1.ClusterProviderList
	_ = reader.List(ctx, &providers)
	fleet = overview.NewFleetObjects(providers.Items, targets)
	fleet.Abandoned, _ = overview.NewShardLeases(reader, defaultNamespace).Abandoned(ctx, fleet)
	return fleet, denied
}

// statusesOf returns what the hub says about the targets that write a clone's folders, keyed by the folders' paths.
// A name alone does not match a target with a folder, since the kubeconfig may lead to another hub.
// branch is the name of the clone's branch on the remote, or "" if that is not known.
func statusesOf(fleet overview.FleetObjects, clone *history.Clone, branch string) (map[string]history.TargetStatus, error) {
	targets := map[string]*v1alpha1.GitTarget{}
	for _, target := range fleet.Targets {
		if branch != "" && branch != target.Spec.Branch {
			continue
		}
		name := client.ObjectKeyFromObject(target).String()
		targets[name] = target
		if err := clone.FindTarget(name, plumbing.NewHash(target.Status.LastCommit)); err != nil {
			return nil, err
		}
	}
	statuses := map[string]history.TargetStatus{}
	for path, folder := range clone.Folders {
		target := targets[folder.Target]
		if target != nil && string(target.Spec.ClusterProviderRef.Name) == folder.Cluster &&
			slices.Contains(policy.Ancestors(path), policy.Folder(target)) {
			statuses[path] = history.TargetStatus{
				GitTargetStatus: &target.Status, Stopped: fleet.IsAbandoned(target), Proposes: target.Spec.PullRequests != nil,
			}
		}
	}
	return statuses, nil
}
