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
	tokenReviewsAtOnce = 8
	reviewTimeout      = 5 * time.Second
)

// ErrUnknown says that a request has no valid token or session.
var ErrUnknown = errors.New("sign in, or send a bearer token that the hub's API server accepts")

// Person is a user of the hub cluster.
type Person struct {
	authenticationv1.UserInfo
	digest [sha256.Size]byte
}

func personOf(user authenticationv1.UserInfo) Person {
	text, _ := json.Marshal(user)
	return Person{UserInfo: user, digest: sha256.Sum256(text)}
}

// Right is a verb on one of Tideway's resources. An empty namespace or name stands for all.
type Right struct{ Verb, Resource, Subresource, Namespace, Name string }

// List is the right to list a resource.
func List(resource, namespace string) Right {
	return Right{Verb: "list", Resource: resource, Namespace: namespace}
}

// Content is the right to read what targets have mirrored.
func Content(namespace, name string) Right {
	return Right{Verb: "get", Resource: "gittargets", Subresource: "content", Namespace: namespace, Name: name}
}

// Reviewer asks the API server.
type Reviewer struct {
	client            client.Writer
	reviewing         *semaphore.Weighted
	tokens, decisions *cache.LRUExpireCache
}

// NewReviewer returns a Reviewer that creates its reviews with c.
func NewReviewer(c client.Writer) *Reviewer {
	return &Reviewer{
		client: c, reviewing: semaphore.NewWeighted(tokenReviewsAtOnce),
		tokens: cache.NewLRUExpireCache(maxTokens), decisions: cache.NewLRUExpireCache(maxDecisions),
	}
}

// Bearer returns the person whose token this is.
func (r *Reviewer) Bearer(ctx context.Context, token string) (Person, error) {
	key := sha256.Sum256([]byte(token))
	if person, ok := r.tokens.Get(key); ok {
		return person.(Person), nil
	} else if token == "" {
		return Person{}, ErrUnknown
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	err := r.reviewing.Acquire(ctx, 1)
	if err == nil {
		err = r.client.Create(ctx, review)
		r.reviewing.Release(1)
	}
	if err != nil {
		return Person{}, fmt.Errorf("have a token reviewed: %s", phrase.Cause(err))
	} else if !review.Status.Authenticated {
		return Person{}, ErrUnknown
	}
	person := personOf(review.Status.User)
	r.tokens.Add(key, person, allowedFor)
	return person, nil
}

// Allows reports whether a person has a right.
func (r *Reviewer) Allows(ctx context.Context, p Person, right Right) (bool, error) {
	key := struct {
		person [sha256.Size]byte
		Right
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
