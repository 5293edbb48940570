package revision

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

const (
	// OwnerLabel is on each Secret that stores a revision, and holds a digest of the revision's owner. The hub's cache
	// leaves these Secrets out.
	OwnerLabel = "tideway.dev/revision-of"
	// dataKey holds a Revision as gzipped JSON.
	dataKey = "revision.json.gz"
)

// Owner is the BundleRelease or the fleet Blueprint that revisions belong to.
type Owner struct{ Kind, Namespace, Name string }

func (o Owner) String() string { return o.Kind + "/" + o.Namespace + "/" + o.Name }

func (o Owner) digest() string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(o.String()))) }

func (o Owner) secretPrefix() string { return "tideway-revision-" + o.digest() + "-" }

// Store keeps revisions in Secrets. An owner's namespace is part of each Secret's name, so no tenant can reach another's.
type Store struct {
	// Reader has to ask the API server.
	Reader client.Reader
	Writer client.Writer
	// Namespace is the hub's own namespace.
	Namespace string
}

// Put stores a revision, unless it is stored already. It returns a *problem.Problem if the revision is too large.
func (s Store) Put(ctx context.Context, owner Owner, r *Revision) error {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	if err := errors.Join(json.NewEncoder(zipped).Encode(r), zipped.Close()); err != nil {
		return fmt.Errorf("encode the revision: %w", err)
	}
	if data.Len() > corev1.MaxSecretSize {
		return problem.New(v1alpha1.LimitExceededReason,
			"the spec, its ConfigMaps and its Secrets take more than %d MiB when compressed: split the %s", corev1.MaxSecretSize>>20, owner.Kind)
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: s.Namespace, Name: owner.secretPrefix() + r.ID,
			Labels: map[string]string{OwnerLabel: owner.digest()}, Annotations: map[string]string{OwnerLabel: owner.String()},
		},
		Type: corev1.SecretTypeOpaque, Immutable: new(true), Data: map[string][]byte{dataKey: data.Bytes()},
	}
	if err := s.Writer.Create(ctx, secret); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("store revision %s: %w", r.ID, err)
	}
	return nil
}

// Get returns a stored revision, or a *problem.Problem if there is no such revision.
func (s Store) Get(ctx context.Context, owner Owner, id string) (*Revision, error) {
	var secret corev1.Secret
	name := client.ObjectKey{Namespace: s.Namespace, Name: owner.secretPrefix() + id}
	err := s.Reader.Get(ctx, name, &secret)
	if apierrors.IsNotFound(err) {
		return nil, NotFound(id)
	}
	if err != nil {
		return nil, fmt.Errorf("read revision %s: %w", id, err)
	}
	r := &Revision{}
	unzipped, err := gzip.NewReader(bytes.NewReader(secret.Data[dataKey]))
	if err != nil || json.NewDecoder(unzipped).Decode(r) != nil || r.ID != id {
		return nil, problem.New(v1alpha1.RevisionNotFoundReason, "revision %s is damaged: have a hub admin delete Secret %s", id, name)
	}
	return r, nil
}

// NotFound returns the problem of a revision that is not stored.
func NotFound(id string) *problem.Problem {
	return problem.New(v1alpha1.RevisionNotFoundReason, "the hub no longer has revision %s: roll out a newer revision", id)
}

// Prune deletes all of an owner's revisions except those to keep.
func (s Store) Prune(ctx context.Context, owner Owner, keep sets.Set[string]) error {
	stored := &metav1.PartialObjectMetadataList{}
	stored.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := s.Reader.List(ctx, stored, client.InNamespace(s.Namespace), client.MatchingLabels{OwnerLabel: owner.digest()}); err != nil {
		return fmt.Errorf("list the revisions: %w", err)
	}
	for _, item := range stored.Items {
		id, isRevision := strings.CutPrefix(item.Name, owner.secretPrefix())
		if !isRevision || keep.Has(id) {
			continue
		}
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: item.Name}}
		if err := s.Writer.Delete(ctx, secret); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete revision %s: %w", id, err)
		}
	}
	return nil
}
