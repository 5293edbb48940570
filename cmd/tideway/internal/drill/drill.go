// Package drill proves that a folder restores, for tideway drill. It restores the folder into a throwaway API server, and
// compares the two.
//
// A drill touches no real system. Its server runs no controller and calls no webhook, it can connect to nothing but its own etcd,
// and it encrypts what it stores with a key that ends with the run.
package drill

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/cmd/tideway/internal/restore"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// definitionTimeout is how long the server may take to serve the next new kind.
const definitionTimeout = time.Minute

// Run restores a folder into a throwaway server, and reports on each object. The folders in base are restored first, and
// stand for what a new cluster has before the restore, such as the CustomResourceDefinitions that another team installs.
func Run(ctx context.Context, f export.ManifestFolder, base []export.ManifestFolder, progress export.ProgressFunc) (_ Report, err error) {
	s, err := startServer()
	if err != nil {
		// Another program can take a port between the moment when the port is chosen and the start of the server.
		s, err = startServer()
	}
	if err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	cluster, err := spoke.Dial(ctx, s.config)
	if err != nil {
		return Report{}, err
	}
	for _, b := range base {
		// If a base does not restore, the objects that need it fail, and say what they lack.
		if _, err := restoreInto(ctx, cluster, b, progress); err != nil {
			return Report{}, err
		}
	}
	plan, err := restoreInto(ctx, cluster, f, progress)
	if err != nil {
		return Report{}, err
	}
	return newReport(f, plan), nil
}

// restoreInto restores everything in a folder. Nothing runs on the server, so Jobs, disks and outside resources are safe there.
func restoreInto(ctx context.Context, cluster *spoke.DirectClient, f export.ManifestFolder, progress export.ProgressFunc) (*restore.Plan, error) {
	if err := cluster.Discover(); err != nil {
		return nil, err
	}
	f.ResolveNamespaces(cluster.Catalog(), metav1.NamespaceDefault)
	f.Objects = withoutConversion(f.Objects)
	plan, err := restore.NewPlan(ctx, f, cluster, restore.Options{
		ObjectSelector: export.ObjectSelector{Labels: labels.Everything()},
		UpdateExisting: true, IncludeJobs: true, ReattachVolumes: true, TakeOver: true, NothingRuns: true,
		Timeout: definitionTimeout, Progress: progress,
	})
	if err != nil {
		return nil, err
	}
	plan.Apply(ctx)
	if err := plan.Verify(ctx); err != nil {
		return nil, err
	}
	return plan, nil
}

// withoutConversion returns the objects with each conversion webhook taken out of its CustomResourceDefinition, since the
// server cannot call one. Such a definition then stores its objects in the version of their documents, which needs no conversion.
func withoutConversion(objects []export.FolderObject) []export.FolderObject {
	objects = slices.Clone(objects)
	for i, definition := range objects {
		if definition.GroupKind != export.CRDKind {
			continue
		}
		fields := definition.Fields()
		if manifest.Get[string](fields, "spec", "conversion", "strategy") != "Webhook" {
			continue
		}
		manifest.Remove(fields, []string{"/spec/conversion"})
		kind, _ := definition.DefinedKind()
		versions := manifest.MapsAt(fields, "spec", "versions")
		j := slices.IndexFunc(objects, func(o export.FolderObject) bool { return o.GroupKind == kind })
		if j >= 0 && slices.ContainsFunc(versions, func(v manifest.Fields) bool { return v["name"] == objects[j].Version }) {
			for _, version := range versions {
				version["storage"] = version["name"] == objects[j].Version
			}
		}
		objects[i] = definition.WithFields(fields)
	}
	return objects
}
