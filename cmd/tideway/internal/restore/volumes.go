package restore

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/manifest"
)

// Volume is a disk that the folder knows of, and what a restore does with it.
type Volume struct {
	// Name is the name of the PersistentVolume.
	Name string `json:"name"`
	// Claim is the namespace and the name of the claim that had the volume, or "" if that is not known.
	Claim        string `json:"claim,omitempty"`
	StorageClass string `json:"storageClass,omitempty"`
	// Disk is where the data is, in the storage system's own terms. It is "" if the folder lacks the PersistentVolume.
	Disk string `json:"disk,omitempty"`
	// Attached is true if the claim gets the volume again.
	Attached bool `json:"attached"`
}

// reservedClaim is the claimRef of a volume that no claim may get. No claim can have this name.
var reservedClaim = manifest.Fields{"namespace": metav1.NamespaceDefault, "name": "reserved by tideway restore"}

const (
	claimRefPointer   = "/spec/claimRef"
	volumeNamePointer = "/spec/volumeName"
	emptyNote         = "it comes up EMPTY: a mirror has no volume data"
)

func volumeID(name string) manifest.Identity {
	return manifest.Identity{GroupKind: volumeKind, Name: name}
}

// volumeNameOf returns the volume that a claim's document or record names. It returns "" for any other object.
func volumeNameOf(o export.FolderObject) string {
	if o.GroupKind != claimKind {
		return ""
	}
	return cmp.Or(manifest.Get[string](o.Fields(), "spec", "volumeName"), recordedClaim(o).Volume)
}

func recordedClaim(o export.FolderObject) manifest.Claim {
	return *cmp.Or(o.Record.Claim, &manifest.Claim{})
}

func classOf(o export.FolderObject) string {
	return cmp.Or(manifest.Get[string](o.Fields(), "spec", "storageClassName"), recordedClaim(o).StorageClass)
}

// isProvisioned reports whether an object is a PersistentVolume that a provisioner has made.
func isProvisioned(o export.FolderObject) bool {
	return o.GroupKind == volumeKind && manifest.Get[manifest.Value](o.Fields(), "metadata", "annotations", manifest.ProvisionedByAnnotation) != nil
}

// claimOfVolume returns the claim that a volume's claimRef names. Its name is "" if there is no claimRef.
func claimOfVolume(volume manifest.Fields) manifest.Identity {
	ref := manifest.Get[manifest.Fields](volume, "spec", "claimRef")
	return manifest.Identity{GroupKind: claimKind, Namespace: manifest.Get[string](ref, "namespace"), Name: manifest.Get[string](ref, "name")}
}

// pairVolumes returns, by claim, the name of the volume that the claim had. The volume need not be in the folder.
func pairVolumes(folder objectSet) map[manifest.Identity]string {
	pairs := map[manifest.Identity]string{}
	var unclaimed []export.FolderObject
	for _, volume := range folder.ofKind(volumeKind) {
		fields := volume.Fields()
		// Only a released volume has a UID in its claimRef. A newer claim of the same name never had that volume.
		if claim := claimOfVolume(fields); claim.Name == "" {
			unclaimed = append(unclaimed, volume)
		} else if !volume.Record.Deleting && (manifest.LookUp(fields, claimRefPointer+"/uid") == nil || !volume.WrittenByTideway) {
			pairs[claim] = volume.Name
		}
	}
	claims := folder.ofKind(claimKind)
	for _, claim := range claims {
		if name := volumeNameOf(claim); name != "" {
			pairs[claim.Identity] = name
		} else if name := soleSelected(claim, claims, unclaimed); name != "" && claim.Record.Claim == nil {
			pairs[claim.Identity] = cmp.Or(pairs[claim.Identity], name)
		}
	}
	return pairs
}

// soleSelected returns the volume that a claim's selector picks, if it picks only one, and no other claim's selector picks that one.
func soleSelected(claim export.FolderObject, claims, volumes []export.FolderObject) string {
	selector := selectorOf(claim)
	picked := slices.DeleteFunc(slices.Clone(volumes), func(v export.FolderObject) bool { return !selector.Matches(v.Labels) })
	if len(picked) != 1 || slices.ContainsFunc(claims, func(other export.FolderObject) bool {
		return other.Identity != claim.Identity && (selectorOf(other).Matches(picked[0].Labels) || volumeNameOf(other) == picked[0].Name)
	}) {
		return ""
	}
	return picked[0].Name
}

// selectorOf returns a claim's selector. It matches nothing if the claim has none.
func selectorOf(claim export.FolderObject) labels.Selector {
	fields := manifest.Get[manifest.Fields](claim.Fields(), "spec", "selector")
	if len(fields) == 0 {
		return labels.Nothing()
	}
	return selectorFrom(fields)
}

// planVolumes ties each new claim to its own volume or to none, and each new volume to its own claim or to none.
func (p *Plan) planVolumes(folder objectSet, live export.ListedObjects) {
	pairs := pairVolumes(folder)
	claimByVolume := map[string]manifest.Identity{}
	for claim, volume := range pairs {
		claimByVolume[volume] = claim
	}
	// emptyClasses are the storage classes of the new claims that will take any volume that fits.
	var emptyClasses []string
	for i := range p.Steps {
		s := &p.Steps[i]
		if s.object.GroupKind != claimKind {
			continue
		}
		s.volume = p.volumeOf(s.object, pairs[s.object.Identity], folder)
		if s.Action == Skip || s.Action == Fail {
			// An operator or a deliverer may create this claim again.
			emptyClasses = append(emptyClasses, classOf(s.object))
		}
		if s.Action != Create && !s.resumes {
			continue
		}
		existing, _ := live.Find(volumeID(s.volume.Name))
		_, inFolder := folder[volumeID(s.volume.Name)]
		planClaim(s, inFolder || existing != nil)
		if s.volume.Name != "" {
			p.Volumes = append(p.Volumes, s.volume)
		}
		if !s.volume.Attached {
			emptyClasses = append(emptyClasses, classOf(s.object))
		}
	}
	for i := range p.Steps {
		s := &p.Steps[i]
		if s.object.GroupKind != volumeKind {
			continue
		}
		if s.Action == Create || s.resumes {
			// Without a record, nothing says that a volume was free. It may have had a claim that the folder lacks.
			wasFree := len(s.object.Record.Managers) > 0
			mayBeTaken := slices.Contains(emptyClasses, classOf(s.object)) || slices.Contains(emptyClasses, "")
			planVolume(s, claimByVolume[s.Name], !wasFree || mayBeTaken)
		}
		if !slices.ContainsFunc(p.Volumes, func(v Volume) bool { return v.Name == s.Name }) && (s.Action == Create || s.Action == Skip) {
			p.Volumes = append(p.Volumes, describeVolume(s.object, claimOfVolume(s.object.Fields()), false))
		}
	}
	slices.SortFunc(p.Volumes, func(a, b Volume) int { return cmp.Or(cmp.Compare(a.Claim, b.Claim), cmp.Compare(a.Name, b.Name)) })
}

// reattachesIn reports whether the user has asked for the old disks, and a claim in a namespace is to have its old disk.
func (p *Plan) reattachesIn(namespace string) bool {
	return p.options.ReattachVolumes && slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Namespace == namespace && s.volume.Attached })
}

// volumeOf describes the volume of the given name, which a claim had. It returns the zero Volume if the name is "".
func (p *Plan) volumeOf(claim export.FolderObject, name string, folder objectSet) Volume {
	if name == "" {
		return Volume{}
	}
	if volume, inFolder := folder[volumeID(name)]; inFolder {
		return describeVolume(volume, claim.Identity, !isProvisioned(volume) || p.options.ReattachVolumes)
	}
	attached := !recordedClaim(claim).Provisioned || p.options.ReattachVolumes
	return Volume{Name: name, Claim: path.Join(claim.Namespace, claim.Name), StorageClass: classOf(claim), Attached: attached}
}

// planClaim gives a new claim the storage class that it had, and its volume if it is to get that volume.
func planClaim(s *Step, volumeIsAtHand bool) {
	fields := s.object.Fields()
	s.assigned = overrides{}
	if class := recordedClaim(s.object).StorageClass; class != "" && manifest.LookUp(fields, "/spec/storageClassName") == nil {
		s.assigned["/spec/storageClassName"] = class
	}
	namedByAuthor := manifest.LookUp(fields, volumeNamePointer) != nil
	switch name := phrase.Line(s.volume.Name); {
	case name == "":
		s.addNote(emptyClaimNote(fields))
	case !s.volume.Attached && namedByAuthor:
		s.addNote("it stays Pending, since it names a provisioned volume: --volumes=reattach restores that volume")
	case !s.volume.Attached:
		s.addNote(emptyClaimNote(fields) + "; --volumes=reattach gives it its old disk")
	case !volumeIsAtHand:
		s.addNote("it binds only to the volume " + name + ", which is not in the folder")
	default:
		s.addNote("it binds to its volume " + name + ": it has data only if that storage has survived")
	}
	if s.volume.Attached && !namedByAuthor {
		s.assigned[volumeNamePointer] = s.volume.Name
		s.assigned[annotationPointer(manifest.BoundByControllerAnnotation)] = "yes"
	}
}

func emptyClaimNote(claim manifest.Fields) string {
	if spec := manifest.Get[manifest.Fields](claim, "spec"); spec["dataSource"] != nil || spec["dataSourceRef"] != nil {
		return "it comes up with the data of its dataSource, if that exists: a mirror has no volume data"
	}
	return emptyNote
}

// planVolume keeps a new volume for its claim, whose name is "" if none is known. With reserve, such a volume goes to no claim.
func planVolume(s *Step, claim manifest.Identity, reserve bool) {
	fields := s.object.Fields()
	if isProvisioned(s.object) {
		// Deleting the claim after a rehearsal must not delete the disk that the old cluster still uses.
		manifest.Put(fields, export.ReclaimPolicyPointer, "Retain")
		s.object = s.object.WithFields(fields)
		s.addNote("it comes back as Retain")
	}
	switch {
	case claimOfVolume(fields).Name != "":
	case claim.Name != "":
		s.assigned = overrides{claimRefPointer: manifest.Fields{"namespace": claim.Namespace, "name": claim.Name}}
	case reserve:
		s.assigned = overrides{claimRefPointer: reservedClaim}
		s.addNote("it is reserved, so that it goes to no claim that did not have it")
	}
}

func describeVolume(volume export.FolderObject, claim manifest.Identity, attached bool) Volume {
	return Volume{
		Name: volume.Name, Claim: path.Join(claim.Namespace, claim.Name), StorageClass: classOf(volume),
		Disk: diskOf(manifest.Get[manifest.Fields](volume.Fields(), "spec")), Attached: attached,
	}
}

// diskFields are the fields by which the sources of a PersistentVolume name their disks.
var diskFields = []string{"volumeHandle", "volumeID", "pdName", "diskURI", "volumePath", "shareName", "image", "iqn", "path"}

// diskOf returns the driver and the disk that the spec of a PersistentVolume names, such as "ebs.csi.aws.com vol-0a1b".
func diskOf(spec manifest.Fields) string {
	for sourceType := range spec {
		source := manifest.Get[manifest.Fields](spec, sourceType)
		for _, field := range diskFields {
			if disk := manifest.Get[string](source, field); disk != "" {
				where := cmp.Or(manifest.Get[string](source, "driver"), manifest.Get[string](source, "server"), sourceType)
				return fmt.Sprintf("%s %s", where, disk)
			}
		}
	}
	return ""
}
