package restore

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/spoke/manifest"
)

const otherHistoryNote = "the cluster has another history of this Helm release"

// omissions decides which objects of a folder a restore leaves out on purpose.
type omissions struct {
	folder    objectSet
	options   Options
	helm      helmReleases
	delivered deliveries
}

func newOmissions(folder objectSet, live export.ListedObjects, options Options) omissions {
	m := omissions{folder: folder, options: options, helm: reinstalledReleases(folder, live)}
	if options.SkipDelivered {
		m.delivered = newDeliveries(folder, live)
	}
	return m
}

// reason returns why an object is left out, in words for the plan, or "" if the object is restored.
func (m omissions) reason(o export.FolderObject) string {
	_, isMappedClass := m.options.StorageClasses[o.Name]
	release, isHelmRecord := helmReleaseOf(o)
	switch {
	case m.wasLeaving(o):
		return "the old cluster was deleting it, its owners or its namespace"
	case isOneOff(o.GroupKind) && !m.options.IncludeJobs:
		return "it would run again: --include-jobs restores it"
	case cannotBePaused(o.GroupKind) && !m.options.TakeOver:
		return "it controls an outside resource, and cannot be paused: --take-over restores it"
	case m.isLeftOutVolume(o):
		return "its disk is not attached: --volumes=reattach restores it"
	case o.GroupKind == storageClassKind && isMappedClass:
		return "--map-storage-class replaces it"
	case isHelmRecord && isPendingRevision(o):
		return "Helm had not finished this revision, and would refuse every upgrade because of it"
	case isHelmRecord && m.helm.Has(release):
		return otherHistoryNote
	default:
		return m.delivered.reason(o)
	}
}

// wasLeaving reports whether the old cluster was about to remove an object.
func (m omissions) wasLeaving(o export.FolderObject) bool {
	// A volume that is being deleted may still have its claim, which needs the disk.
	if o.GroupKind == volumeKind && m.options.ReattachVolumes {
		return false
	}
	if o.Record.Deleting || m.folder[manifest.Identity{GroupKind: namespaceKind, Name: o.Namespace}].Record.Deleting {
		return true
	}
	// The garbage collector removes an object once all its owners are gone.
	for _, owner := range o.Record.Owners {
		if !m.folder.ownerOf(o, owner).Record.Deleting {
			return false
		}
	}
	return len(o.Record.Owners) > 0
}

func (m omissions) isLeftOutVolume(o export.FolderObject) bool {
	return isProvisioned(o) && !m.options.ReattachVolumes
}

// ownerOf returns the folder's object for one of an object's owners, or the zero value.
func (s objectSet) ownerOf(o export.FolderObject, owner manifest.Owner) export.FolderObject {
	id := ownerID(o, owner)
	if found, isNamespaced := s[id]; isNamespaced {
		return found
	}
	id.Namespace = ""
	return s[id]
}

// ownerID returns the identity of an object's owner, on the assumption that the owner is in the object's namespace.
func ownerID(o export.FolderObject, owner manifest.Owner) manifest.Identity {
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
	return manifest.Identity{GroupKind: kind, Namespace: o.Namespace, Name: owner.Name}
}
