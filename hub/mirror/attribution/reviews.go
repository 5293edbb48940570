package attribution

import (
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/internal/admissionapi"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
)

// reviewLead is how long before its change a review may arrive, if the review's content cannot prove that it fits.
// An older review more likely belongs to a request that has failed.
const reviewLead = 5 * time.Second

// evidence is how surely a review describes a change. A review comes before the write, so its request may have failed.
type evidence int

const (
	noFit evidence = iota
	// sameStart is for a review that starts from the same version, and whose result cannot be compared in full:
	// a delete, a write to the scale subresource, or an update in another API version.
	sameStart
	// sameResult is for an update that starts from the same version and leads to the same content.
	sameResult
	// sameUID is for a create. The API server makes a new UID for every attempt, so no other request can fit.
	sameUID
)

var operationOfReview = map[admissionv1.Operation]spoke.WatchOperation{
	admissionv1.Create: spoke.Create, admissionv1.Update: spoke.Update, admissionv1.Delete: spoke.Delete,
}

// TakesReviews reports whether the route finds authors in admission reviews, and so needs the digest of each update.
func (r *AuditRoute) TakesReviews() bool { return r.admission }

// RecordReviews takes a batch of admission reviews. It keeps only the entries of user.extra that the keys name.
func (r *AuditRoute) RecordReviews(batch admissionapi.Batch, keys ExtraKeys) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.lastBatch = now
	r.missed = 0
	r.setState(Receiving)
	if batch.Lost {
		r.lastLoss = now
	}
	for _, review := range batch.Reviews {
		resource := schema.GroupResource{Group: review.Group, Resource: review.Resource}
		if !review.Valid() || !r.isReviewed(resource) {
			continue
		}
		r.setUnreviewed(resource, 0)
		write := &storedWrite{arrived: now, from: review.From, result: review.Result, AuditedWrite: AuditedWrite{
			objectAddress: objectAddress{GroupResource: resource, namespace: review.Namespace, name: review.Name},
			operation:     operationOfReview[review.Operation],
			uid:           review.UID,
			user: requestUser{name: review.Username, extra: map[string]string{
				keys.Name: phrase.Line(review.Extra[keys.Name]), keys.Email: phrase.Line(review.Extra[keys.Email]),
			}},
		}}
		// A review does not say whether a finalizer will hold a delete back.
		if write.operation == spoke.Delete {
			r.heldDeletes.add(write.objectAddress, write)
		} else {
			r.writes.add(write.objectAddress, write)
		}
	}
}

// isReviewed reports whether the webhook is meant to receive the writes of a type.
func (r *AuditRoute) isReviewed(resource schema.GroupResource) bool {
	return admissionapi.Receives(resource) && !r.routes.sensitive.Has(resource)
}

// searchReviews looks for a change's write among the admission reviews. decided is false while it is worth waiting for more.
//
// A review that comes through an agent can arrive after its change, and so after the review of a failed request that also
// fits. The weaker the evidence is, the longer a change therefore waits for a second review.
func (r *AuditRoute) searchReviews(c *observedChange, force bool) (write *storedWrite, decided bool) {
	if !r.isReviewed(c.GroupResource) {
		return nil, true
	}
	reviews := r.writesAt(c.objectAddress)
	write, strength := matchReview(c, reviews)
	waited := time.Since(c.seen)
	graceOver := waited >= r.routes.grace
	switch {
	case strength == sameUID:
		return write, true
	case strength != noFit && (write == nil || r.lostNear(c.writeSeen())):
		return nil, true
	case strength == sameResult && (force || waited >= tolerance):
		return write, true
	case strength == sameStart && graceOver:
		return write, true
	case !graceOver:
		return nil, force || r.state == Silent || r.state == NoIngress
	}
	// A write to the status has no review, and the review of a held delete may have come before this replica began to lead.
	if !c.transition().SameManifest && c.object.DeletionRequestedAt.IsZero() {
		r.countMiss(c)
		if len(reviews) == 0 {
			r.setUnreviewed(c.GroupResource, r.unreviewed[c.GroupResource]+1)
		}
	}
	return nil, true
}

// matchReview returns the review that fits a change, and how surely it does. If reviews fit but name nobody, it returns
// their evidence without a write. Several reviews of one user count as one, because the API server and clients retry.
func matchReview(c *observedChange, reviews []*storedWrite) (write *storedWrite, strength evidence) {
	for _, review := range reviews {
		fit := review.evidenceFor(c)
		if fit == noFit {
			continue
		}
		if write != nil && !write.user.is(review.user) {
			return nil, sameStart
		}
		if fit >= strength {
			write, strength = review, fit
		}
	}
	if strength == sameStart && c.writeSeen().Sub(write.arrived) > reviewLead {
		// The change's own review may still come. It would either confirm this user, or make the author unknown.
		return nil, noFit
	}
	return write, strength
}

// evidenceFor says how surely a review describes a change.
func (w *storedWrite) evidenceFor(c *observedChange) evidence {
	t := c.transition()
	from := t.From
	if c.operation == spoke.Delete {
		from = t.DeletedFrom
	}
	switch {
	case w.uid != c.object.UID || w.operation != c.operation:
		return noFit
	case c.operation == spoke.Create:
		return sameUID
	case from == "" || w.from != from:
		return noFit
	case c.operation == spoke.Delete:
		return sameStart
	}
	isScale := w.result.Content == ""
	switch {
	case isScale && w.result.Replicas != "" && w.result.Replicas == t.Digest.Replicas:
		return sameStart
	case !isScale && w.result.Content == t.Digest.Content:
		return sameResult
	case w.result.APIVersion != t.Digest.APIVersion && w.result.Metadata != "" && w.result.Metadata == t.Digest.Metadata:
		return sameStart
	default:
		return noFit
	}
}

// setUnreviewed records how many changes of a type in a row have come without a review.
func (r *AuditRoute) setUnreviewed(resource schema.GroupResource, changes int) {
	if (changes >= silentAfter) != (r.unreviewed[resource] >= silentAfter) {
		r.routes.notify(r.name)
	}
	if changes == 0 {
		delete(r.unreviewed, resource)
	} else {
		r.unreviewed[resource] = changes
	}
}

// Unreviewed returns the sorted names of the types that keep changing without reviews, although the webhook should receive them.
func (r *AuditRoute) Unreviewed() (names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for resource, changes := range r.unreviewed {
		if changes >= silentAfter {
			names = append(names, resource.String())
		}
	}
	slices.Sort(names)
	return names
}
