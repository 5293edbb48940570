package admissionapi

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
)

const (
	// MaxReview limits the body of an AdmissionReview, in bytes. A review holds two objects of up to 3 MiB each.
	MaxReview = 8 << 20
	// MaxBatch limits the reviews in a Batch, and MaxBatchBytes its size as JSON.
	MaxBatch      = 200
	MaxBatchBytes = 16 << 20

	// maxText limits each string of a Review, and maxExtra the entries of its user.extra.
	maxText  = 512
	maxExtra = 16
)

var (
	// ErrTooLarge is returned for a body that is larger than MaxReview.
	ErrTooLarge = fmt.Errorf("the review is larger than %d MiB", MaxReview>>20)
	// errMalformed replaces every error of the JSON decoder, whose own message might quote an object's content.
	errMalformed = errors.New("the body is not an AdmissionReview of admission.k8s.io/v1 in JSON")
)

// Review is what is kept of an AdmissionReview. The request that it describes may still have failed.
type Review struct {
	Group     string                `json:"group,omitempty"`
	Resource  string                `json:"resource"`
	Namespace string                `json:"namespace,omitempty"`
	Name      string                `json:"name"`
	UID       types.UID             `json:"uid"`
	Operation admissionv1.Operation `json:"operation"`
	// From is the resourceVersion that an update or a delete starts from.
	From string `json:"from,omitempty"`
	// Result is the state that an update leads to. For a write to the scale subresource, it has only Replicas.
	Result Digest `json:"result,omitzero"`

	Username string `json:"username"`
	// Extra has the first value of each entry of user.extra.
	Extra map[string]string `json:"extra,omitempty"`
}

// Valid reports whether a review names a user and an object, and is within the limits on its size.
func (r Review) Valid() bool {
	texts := []string{
		r.Group, r.Resource, r.Namespace, r.Name, string(r.UID), r.From, r.Username,
		r.Result.APIVersion, r.Result.Content, r.Result.Metadata, r.Result.Replicas,
	}
	texts = slices.AppendSeq(texts, maps.Values(r.Extra))
	return r.Username != "" && r.UID != "" && !slices.ContainsFunc(texts, func(text string) bool { return len(text) > maxText })
}

// Batch is the message in which an agent or a replica passes reviews on. An empty Batch shows that the webhook is called.
type Batch struct {
	Reviews []Review `json:"reviews,omitempty"`
	// Lost is true if the sender has had to drop a review since its last batch.
	Lost bool `json:"lost,omitempty"`
}

// Read decodes the AdmissionReview in a request's body, and returns the review's id for Allow. The batch has no review if the
// request cannot change an object: a dry run, an update that changes nothing, or a delete of an object that is being deleted.
// The same holds for an object without a UID, which only stands for a request to an aggregated API server, and is not stored.
func Read(body io.Reader) (id types.UID, _ Batch, _ error) {
	data, err := io.ReadAll(io.LimitReader(body, MaxReview+1))
	if len(data) > MaxReview {
		return "", Batch{}, ErrTooLarge
	}
	var message admissionv1.AdmissionReview
	if err != nil || json.Unmarshal(data, &message) != nil || message.TypeMeta != reviewType || message.Request == nil {
		return "", Batch{}, errMalformed
	}
	request := message.Request
	object, objectErr := decodeObject(request.Object.Raw)
	old, oldErr := decodeObject(request.OldObject.Raw)
	if objectErr != nil || oldErr != nil {
		return "", Batch{}, errMalformed
	}
	switch review, changes := reduce(request, object, old); {
	case !changes || review.UID == "":
		return request.UID, Batch{}, nil
	case !review.Valid():
		return request.UID, Batch{Lost: true}, nil
	default:
		return request.UID, Batch{Reviews: []Review{review}}, nil
	}
}

var reviewType = metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}

func decodeObject(data []byte) (object unstructured.Unstructured, _ error) {
	if len(data) == 0 {
		return object, nil
	}
	err := json.Unmarshal(data, &object.Object)
	return object, err
}

// reduce returns the Review for a request, and whether the request can change the object.
func reduce(request *admissionv1.AdmissionRequest, object, old unstructured.Unstructured) (_ Review, changes bool) {
	isDryRun := request.DryRun != nil && *request.DryRun
	isScale := request.SubResource == "scale"
	if isDryRun || request.SubResource != "" && !isScale {
		return Review{}, false
	}
	// The object names itself, also where the request does not: under generateName, and in a deletecollection.
	subject := old
	review := Review{Group: request.Resource.Group, Resource: request.Resource.Resource, Operation: request.Operation}
	switch {
	case request.Operation == admissionv1.Create:
		subject = object
		changes = true
	case request.Operation == admissionv1.Delete:
		changes = old.GetDeletionTimestamp() == nil
	case request.Operation == admissionv1.Update && isScale:
		// A Scale leaves out a count of zero.
		review.Result.Replicas = cmp.Or(replicasOf(object.Object, nil), "0")
		changes = review.Result.Replicas != cmp.Or(replicasOf(old.Object, nil), "0")
	case request.Operation == admissionv1.Update:
		review.Result = DigestOf(object.Object)
		changes = review.Result != DigestOf(old.Object)
	}
	review.Namespace, review.Name, review.UID = subject.GetNamespace(), subject.GetName(), subject.GetUID()
	review.From = old.GetResourceVersion()
	review.Username = request.UserInfo.Username
	review.Extra = map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(request.UserInfo.Extra)) {
		values := request.UserInfo.Extra[key]
		if len(values) > 0 && len(key)+len(values[0]) <= maxText && len(review.Extra) < maxExtra {
			review.Extra[key] = values[0]
		}
	}
	return review, changes
}

// Allow answers the review with this id.
func Allow(w http.ResponseWriter, id types.UID) {
	answer := admissionv1.AdmissionReview{TypeMeta: reviewType, Response: &admissionv1.AdmissionResponse{UID: id, Allowed: true}}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}

// ReadBatch decodes a Batch of up to MaxBatch reviews.
func ReadBatch(body io.Reader) (Batch, error) {
	// An array drops the elements beyond its length. The last element shows that there were too many.
	var message struct {
		Reviews [MaxBatch + 1]*Review `json:"reviews"`
		Lost    bool                  `json:"lost"`
	}
	data, err := io.ReadAll(io.LimitReader(body, MaxBatchBytes))
	if err != nil || json.Unmarshal(data, &message) != nil || message.Reviews[MaxBatch] != nil {
		return Batch{}, fmt.Errorf("the body is not a batch of up to %d reviews in JSON", MaxBatch)
	}
	batch := Batch{Lost: message.Lost}
	for _, review := range message.Reviews {
		if review != nil {
			batch.Reviews = append(batch.Reviews, *review)
		}
	}
	return batch, nil
}
