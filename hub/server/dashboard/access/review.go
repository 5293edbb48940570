// Package access says who is asking, and what the hub's API server lets them see.
//
// It decides nothing itself, and remembers an answer for seconds only. Without an answer, nothing is allowed.
package access

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
)

const (
	// A tenant is denied in every other namespace, so a denial is kept longer than a right.
	allowedFor, deniedFor = 10 * time.Second, 30 * time.Second
	maxTokens             = 4096
	maxDecisions          = 100_000
	// Strangers can have tokens reviewed, so that is limited.
	maxConcurrentTokenReviews = 8
	reviewTimeout             = 5 * time.Second
)

// ErrUnauthenticated says that a request has no valid token or session.
var ErrUnauthenticated = errors.New("sign in, or send a bearer token that the hub's API server accepts")

// HubUser is a user of the hub cluster.
type HubUser struct {
	authenticationv1.UserInfo
	digest [sha256.Size]byte
}

func newHubUser(user authenticationv1.UserInfo) HubUser {
	text, _ := json.Marshal(user)
	return HubUser{UserInfo: user, digest: sha256.Sum256(text)}
}

// Permission is a verb on one of Tideway's resources. An empty namespace or name stands for all.
type Permission struct{ Verb, Resource, Subresource, Namespace, Name string }

// ListPermission is the right to list a resource.
func ListPermission(resource, namespace string) Permission {
	return Permission{Verb: "list", Resource: resource, Namespace: namespace}
}

// ContentPermission is the right to read what targets have mirrored.
func ContentPermission(namespace, name string) Permission {
	return Permission{Verb: "get", Resource: "gittargets", Subresource: "content", Namespace: namespace, Name: name}
}

// Reviewer asks the API server.
type Reviewer struct {
	client            client.Writer
	tokenReviewSlots  *semaphore.Weighted
	tokens, decisions *cache.LRUExpireCache
}

// NewReviewer returns a Reviewer that creates its reviews with c.
func NewReviewer(c client.Writer) *Reviewer {
	return &Reviewer{
		client: c, tokenReviewSlots: semaphore.NewWeighted(maxConcurrentTokenReviews),
		tokens: cache.NewLRUExpireCache(maxTokens), decisions: cache.NewLRUExpireCache(maxDecisions),
	}
}

// UserForToken returns the person whose token this is.
func (r *Reviewer) UserForToken(ctx context.Context, token string) (HubUser, error) {
	key := sha256.Sum256([]byte(token))
	if person, ok := r.tokens.Get(key); ok {
		return person.(HubUser), nil
	} else if token == "" {
		return HubUser{}, ErrUnauthenticated
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	err := r.tokenReviewSlots.Acquire(ctx, 1)
	if err == nil {
		err = r.client.Create(ctx, review)
		r.tokenReviewSlots.Release(1)
	}
	if err != nil {
		return HubUser{}, fmt.Errorf("have a token reviewed: %s", phrase.Cause(err))
	} else if !review.Status.Authenticated {
		return HubUser{}, ErrUnauthenticated
	}
	person := newHubUser(review.Status.User)
	r.tokens.Add(key, person, allowedFor)
	return person, nil
}

// Allows reports whether a person has a right.
func (r *Reviewer) Allows(ctx context.Context, p HubUser, right Permission) (bool, error) {
	key := struct {
		person [sha256.Size]byte
		Permission
	}{p.digest, right}
	if allowed, ok := r.decisions.Get(key); ok {
		return allowed.(bool), nil
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: p.Username, UID: p.UID, Groups: p.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Group: v1alpha1.GroupVersion.Group, Version: v1alpha1.GroupVersion.Version,
			Verb: right.Verb, Resource: right.Resource, Subresource: right.Subresource, Namespace: right.Namespace, Name: right.Name,
		},
	}}
	for name, values := range p.Extra {
		review.Spec.Extra[name] = authorizationv1.ExtraValue(values)
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	if err := r.client.Create(ctx, review); err != nil {
		return false, fmt.Errorf("have access reviewed: %s", phrase.Cause(err))
	}
	lifetime := deniedFor
	if review.Status.Allowed {
		lifetime = allowedFor
	}
	r.decisions.Add(key, review.Status.Allowed, lifetime)
	return review.Status.Allowed, nil
}
