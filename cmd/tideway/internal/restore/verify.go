package restore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// FindingType says what a Finding means for the restore.
type FindingType string

// The types of finding, from the gravest to the mildest.
const (
	// Missing is something that the plan has promised, and that the cluster lacks.
	Missing FindingType = "Missing"
	// Unverified is an object that could not be read back.
	Unverified FindingType = "Unverified"
	// Differs is a difference between the cluster and the folder that breaks no promise of the plan.
	Differs FindingType = "Differs"
	// ToDo is something that is left for a person to do.
	ToDo FindingType = "ToDo"
)

var findingTypes = []FindingType{Missing, Unverified, Differs, ToDo}

// Finding is one result of comparing the cluster with the folder after a restore. Its message quotes no sensitive value.
type Finding struct {
	Type FindingType `json:"type"`
	diff.ObjectRef
	Message string `json:"message"`
}

func (p *Plan) addFinding(t FindingType, id manifest.Identity, message string) {
	p.Findings = append(p.Findings, Finding{Type: t, ObjectRef: diff.RefOf(id), Message: phrase.Line(message)})
}

// CountFindings returns the number of findings of a type.
func (p *Plan) CountFindings(t FindingType) int {
	return len(slices.DeleteFunc(slices.Clone(p.Findings), func(f Finding) bool { return f.Type != t }))
}

// Succeeded reports whether the cluster is known to have everything that the plan has promised, and the whole folder could be read.
func (p *Plan) Succeeded() bool {
	unverified := sets.New[diff.ObjectRef]()
	for _, finding := range p.Findings {
		if finding.Type == Unverified {
			unverified.Insert(finding.ObjectRef)
		}
	}
	isUnknown := func(s Step) bool { return s.writes() && unverified.Has(s.ObjectRef) }
	return p.Count(Fail)+len(p.Problems)+p.CountFindings(Missing) == 0 && !slices.ContainsFunc(p.Steps, isUnknown)
}

// Verify compares the cluster with the folder after Apply, or after a plan that had nothing to write, and fills in Findings.
// It fails only if ctx ends.
func (p *Plan) Verify(ctx context.Context) error {
	var steps []*Step
	var objects []export.FolderObject
	for i := range p.Steps {
		switch s := &p.Steps[i]; {
		case s.Action == Skip || s.Action == Fail:
		case s.object.DecryptErr != nil:
			p.addFinding(Unverified, s.object.Identity, s.Note)
		default:
			steps = append(steps, s)
			objects = append(objects, s.object)
		}
	}
	live, err := export.ListCounterparts(ctx, p.cluster, objects, p.options.Progress)
	if err != nil {
		return err
	}
	pruneDeadline := time.Now().Add(min(pruneTimeout, p.options.Timeout))
	for _, s := range steps {
		switch object, known := live.Find(s.object.Identity); {
		case !known:
			p.addFinding(Unverified, s.object.Identity, "its type cannot be listed, so it was not compared with the folder")
		case object == nil:
			p.verifyAbsent(ctx, s, "it is not on the cluster: find out what has deleted it, and restore again", pruneDeadline)
		case !object.DeletionRequestedAt.IsZero():
			p.verifyAbsent(ctx, s, errBeingDeleted.Error(), pruneDeadline)
		default:
			p.verifyObject(ctx, s, object)
		}
	}
	p.verifyHandBack(ctx)
	slices.SortFunc(p.Findings, func(a, b Finding) int {
		return cmp.Or(slices.Index(findingTypes, a.Type)-slices.Index(findingTypes, b.Type), a.Identity().Compare(b.Identity()), cmp.Compare(a.Message, b.Message))
	})
	p.Findings = slices.Compact(p.Findings)
	p.Verified = true
	return ctx.Err()
}

// lack returns the type of finding for something that an object lacks. covered says that a promise for the object includes it.
func (s *Step) lack(covered bool) FindingType {
	if s.promised && covered {
		return Missing
	}
	return Differs
}

// verifyObject compares one object that exists with its document and its record.
func (p *Plan) verifyObject(ctx context.Context, s *Step, live *spoke.Object) {
	id := s.object.Identity
	if len(s.paused) > 0 {
		p.verifyPause(ctx, s)
	}
	ignored := slices.Concat(s.assigned.pointers(), s.paused.pointers())
	document := s.object.Fields()
	adapted, _ := s.object.AdaptToLive(live, ignored)
	lost, added := lostFields("", "", document, adapted), lostFields("", "", adapted, document)
	switch {
	case s.Action == Keep && mayLosePassword(s.object, lost) && p.reattachesIn(id.Namespace) && !p.isHandedBack(ctx, s):
		p.addFinding(Missing, id, "it has other values than the folder, and the old disks in its namespace may need the old values: "+
			"restore it with --only and --existing=update")
	case len(lost) > 0:
		neverStored := s.notStored.HasAny(lost...)
		p.addFinding(s.lack(neverStored || !p.isHandedBack(ctx, s)), id, "the cluster lacks, or has another value for, "+phrase.List(lost, ", "))
	case len(added) > 0:
		p.addFinding(Differs, id, "the cluster also has "+phrase.List(added, ", "))
	}

	// The record is Tideway's own output, so it parses.
	record, _ := manifest.ParseRecord(live.Record)
	p.verifyOwners(ctx, s, record)
	p.verifyAdmitted(s, record)
	switch {
	case id.GroupKind == claimKind:
		p.verifyClaim(ctx, s, cmp.Or(record.Claim, &manifest.Claim{}).Volume, string(live.UID))
	case id.GroupKind == volumeKind && p.isReserved(ctx, id):
		p.addFinding(ToDo, id, "it is reserved, since no claim is known to have had it: set its spec.claimRef to its claim, or remove that field")
	case s.object.Record.Status != nil && id.GroupKind != kustomizationKind:
		// Flux replaces its inventory as soon as it runs. verifyHandBack checks what follows from that.
		p.verifyStatus(ctx, s)
	}
}

// mayLosePassword reports whether an object is a Secret whose lost fields may hold a password. Helm's records and TLS
// certificates change in the normal course of things.
func mayLosePassword(o export.FolderObject, lost []string) bool {
	_, isHelmRecord := helmReleaseOf(o)
	isData := func(pointer string) bool { return manifest.PointerTokens(pointer)[0] == "data" }
	return o.GroupKind == secretKind && !isHelmRecord && o.Fields()["type"] != string(corev1.SecretTypeTLS) && slices.ContainsFunc(lost, isData)
}

// verifyPause checks that an object has the values that keep its controller away from its outside resource.
func (p *Plan) verifyPause(ctx context.Context, s *Step) {
	live, err := p.get(ctx, s.object.Identity)
	ended := slices.DeleteFunc(s.paused.pointers(), func(pointer string) bool { return manifest.LookUp(live, pointer) == s.paused[pointer] })
	switch {
	case err != nil:
		p.addFinding(Unverified, s.object.Identity, "its pause cannot be read: "+explain(err, s.object.HasSecretValues()))
	case len(ended) > 0:
		p.addFinding(s.lack(true), s.object.Identity,
			"it is NOT paused, so this cluster may be changing its outside resource: set "+phrase.List(ended, ", "))
	default:
		p.addFinding(ToDo, s.object.Identity, "it is paused: once the old cluster is gone, restore again with --take-over")
	}
}

// verifyAdmitted checks that admission has added to a new object what it had added on the old cluster.
func (p *Plan) verifyAdmitted(s *Step, live manifest.Record) {
	lacking := sets.List(sets.New(s.object.Record.Admitted...).Delete(live.Admitted...))
	if len(lacking) > 0 && s.Action == Create && !p.options.NothingRuns {
		p.addFinding(ToDo, s.object.Identity, "it lacks "+phrase.List(lacking, ", ")+", which admission had added on the old cluster: "+
			"once that webhook or policy works, delete the object and restore it again")
	}
}

func (p *Plan) isReserved(ctx context.Context, volume manifest.Identity) bool {
	// The volume has just been listed. If it cannot be read now, the plan's note still says that it is reserved.
	live, _ := p.get(ctx, volume)
	return claimOfVolume(live).Name == reservedClaim["name"]
}

// verifyClaim checks that a claim has its own volume or none, and that the volume is kept for no other claim.
func (p *Plan) verifyClaim(ctx context.Context, s *Step, volumeName, uid string) {
	id := s.object.Identity
	lack := s.lack(s.volume.Attached)
	_, inFolder := p.folder[volumeID(s.volume.Name)]
	switch {
	case s.volume.Name == "":
		return
	case volumeName != s.volume.Name && !s.volume.Attached:
		p.addFinding(ToDo, id, fmt.Sprintf("it lacks the data of the volume %s (%s): restore that data, or delete the claim and restore with --volumes=reattach",
			s.volume.Name, cmp.Or(s.volume.Disk, "which is not in the folder")))
		return
	case volumeName != s.volume.Name:
		p.addFinding(lack, id, fmt.Sprintf("it does not have its volume %s: delete the claim, and restore again", s.volume.Name))
		return
	}
	volume, err := p.get(ctx, volumeID(volumeName))
	boundUID, _ := manifest.LookUp(volume, claimRefPointer+"/uid").(string)
	switch claim := claimOfVolume(volume); {
	case err != nil:
		p.addFinding(Unverified, id, "its volume cannot be read: "+phrase.Cause(err))
	case volume == nil && !inFolder:
		p.addFinding(ToDo, id, fmt.Sprintf("it waits for the volume %s, which is not in the folder: create that volume", volumeName))
	case volume == nil && !s.volume.Attached:
		p.addFinding(ToDo, id, fmt.Sprintf("it waits for the volume %s: restore again with --volumes=reattach", volumeName))
	case volume == nil:
		p.addFinding(lack, id, fmt.Sprintf("its volume %s does not exist: restore again", volumeName))
	case claim.Name != "" && claim != id:
		p.addFinding(lack, id, fmt.Sprintf("its volume %s is kept for %s: correct the volume's spec.claimRef", volumeName, claim))
	case boundUID != "" && boundUID != uid:
		p.addFinding(lack, id, fmt.Sprintf("its volume %s was released by an earlier claim of this name: remove the volume's spec.claimRef.uid", volumeName))
	}
}

func (p *Plan) verifyStatus(ctx context.Context, s *Step) {
	live, err := p.get(ctx, s.object.Identity)
	if err != nil {
		p.addFinding(Unverified, s.object.Identity, "its status cannot be read: "+explain(err, s.object.HasSecretValues()))
		return
	}
	// An object that existed keeps its own status.
	lack := s.lack(s.Action == Create || s.Action == Keep)
	if lost := lostFields("/status", "", s.object.Record.Status, live["status"]); len(lost) > 0 {
		p.addFinding(lack, s.object.Identity, "the cluster lacks, or has another value for, "+phrase.List(lost, ", "))
	}
}

// lostFields returns pointers to the parts of want that got lacks, or has another value for. pointer locates want, and
// field is want's key.
func lostFields(pointer, field string, want, got manifest.Value) (pointers []string) {
	wantFields, wantsMap := want.(manifest.Fields)
	gotFields, gotMap := got.(manifest.Fields)
	wantItems, wantsList := want.(manifest.List)
	gotItems, gotList := got.(manifest.List)
	switch {
	case wantsMap && gotMap:
		for _, key := range slices.Sorted(maps.Keys(wantFields)) {
			pointers = append(pointers, lostFields(manifest.ChildPointer(pointer, key), key, wantFields[key], gotFields[key])...)
		}
	case wantsList && gotList:
		for i, j := range manifest.Align(field, gotItems, wantItems) {
			pointers = append(pointers, lostFields(pointer+"/"+strconv.Itoa(i), "", wantItems[i], manifest.At(gotItems, j))...)
		}
	case !manifest.Equal(want, got):
		pointers = append(pointers, pointer)
	}
	return pointers
}
