package restore

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/spoke/apply/order"
	"tideway.dev/tideway/spoke/manifest"
)

const otherHistoryNote = "the cluster has another history of this Helm release"

// omissions decides which objects of a folder a restore leaves out on purpose.
type omissions struct {
	folder objectSet
	live   export.ListedObjects
	// usedVolumes are the volumes that the folder's claims name.
	usedVolumes sets.Set[string]
	options     Options
	helm        helmReleases
	delivered   deliveries
}

func newOmissions(folder objectSet, selected []export.FolderObject, live export.ListedObjects, options Options) omissions {
	m := omissions{folder: folder, live: live, options: options, helm: reinstalledReleases(folder, live), usedVolumes: sets.New[string]()}
	for _, claim := range folder.ofKind(claimKind) {
		m.usedVolumes.Insert(volumeNameOf(claim))
	}
	if options.SkipDelivered {
		m.delivered = newDeliveries(folder, selected, live)
	}
	return m
}

// reason returns why an object is left out, in words for the plan, or "" if the object is restored.
func (m omissions) reason(o export.FolderObject) string {
	_, isMappedClass := m.options.StorageClasses[o.Name]
	release, isHelmRecord := helmReleaseOf(o)
	switch {
	case m.wasLeaving(o) && !m.options.IncludeDeleting && !m.isNamed(o):
		return "the old cluster was deleting it, its owners or its namespace: --include-deleting restores it"
	case isOneOff(o.GroupKind) && !m.options.IncludeJobs:
		return "it would run again: --include-jobs restores it"
	case cannotBePaused(o) && !m.options.TakeOver:
		return "it controls an outside resource, and cannot be paused: --take-over restores it"
	case m.wouldChangeOutsideResource(o) && !m.options.TakeOver:
		return "it exists, and stands for another outside resource: --take-over changes it"
	case m.isOperatorsEmptyClaim(o):
		return "its operator makes a new claim, and would take an empty one for its data: --volumes=reattach restores it"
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
	if o.GroupKind == volumeKind && m.usedVolumes.Has(o.Name) {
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

// isNamed reports whether the user has asked for an object by its type and its name.
func (m omissions) isNamed(o export.FolderObject) bool {
	return slices.ContainsFunc(m.options.Patterns, func(p diff.Pattern) bool { return p.Name != "" && p.Matches(o.Identity) })
}

// wouldChangeOutsideResource reports whether an object exists unpaused, and an update would point it at another outside resource.
func (m omissions) wouldChangeOutsideResource(o export.FolderObject) bool {
	existing, _ := m.live.Find(o.Identity)
	if existing == nil || existing.PausedByRestore || order.IsBuiltIn(o.GroupKind) {
		return false
	}
	pointer := annotationPointer(manifest.ExternalNameAnnotation)
	live, _ := manifest.Parse(existing.YAML.Bytes())
	recorded := manifest.LookUp(o.Fields(), pointer)
	return recorded != nil && recorded != manifest.LookUp(live, pointer)
}

// isOperatorsEmptyClaim reports whether an object is a claim that an operator has made, and that would come up without its disk.
func (m omissions) isOperatorsEmptyClaim(o export.FolderObject) bool {
	isOperators := o.GroupKind == claimKind && o.Record.Generated && slices.ContainsFunc(o.Record.Owners, func(owner manifest.Owner) bool {
		return owner.Controller && !order.IsBuiltIn(ownerID(o, owner).GroupKind)
	})
	return isOperators && !m.options.ReattachVolumes && (recordedClaim(o).Provisioned || isProvisioned(m.folder[volumeID(volumeNameOf(o))]))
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
