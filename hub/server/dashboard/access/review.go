// Package access authenticates the dashboard's users, and asks the hub's API server what each user may see.
//
// The package grants nothing itself, and caches an answer for at most 30 seconds. If the API server does not answer,
// access is denied.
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
	// allowedFor is how long a valid token or a granted permission is cached.
	allowedFor = 10 * time.Second
	// deniedFor is how long a denial is cached. It is longer, because a tenant causes a denial for every other tenant's namespace.
	deniedFor = 30 * time.Second

	maxCachedTokens    = 4096
	maxCachedDecisions = 100_000
	// maxConcurrentTokenReviews protects the API server, because anyone can send the dashboard a token to review.
	maxConcurrentTokenReviews = 8
	reviewTimeout             = 5 * time.Second
)

// ErrUnauthenticated says that a request has no valid token or session.
var ErrUnauthenticated = errors.New("sign in, or send a bearer token that the hub's API server accepts")

// HubUser is an authenticated user of the hub cluster.
type HubUser struct {
	authenticationv1.UserInfo
	// digest is a hash of all of UserInfo. It identifies the user in the cache of decisions.
	digest [sha256.Size]byte
}

func newHubUser(user authenticationv1.UserInfo) HubUser {
	text, _ := json.Marshal(user)
	return HubUser{UserInfo: user, digest: sha256.Sum256(text)}
}

// Permission is a verb on one of Tideway's resources. An empty namespace or name means all namespaces or names.
type Permission struct{ Verb, Resource, Subresource, Namespace, Name string }

// ListPermission returns the permission to list a resource in a namespace.
func ListPermission(resource, namespace string) Permission {
	return Permission{Verb: "list", Resource: resource, Namespace: namespace}
}

// ContentPermission returns the permission to read what a GitTarget has mirrored into Git.
func ContentPermission(namespace, name string) Permission {
	return Permission{Verb: "get", Resource: "gittargets", Subresource: "content", Namespace: namespace, Name: name}
}

// Reviewer checks tokens with TokenReviews and permissions with SubjectAccessReviews, and caches the answers.
type Reviewer struct {
	client            client.Writer
	tokenReviewSlots  *semaphore.Weighted
	tokens, decisions *cache.LRUExpireCache
}

// NewReviewer returns a Reviewer that creates its reviews with c.
func NewReviewer(c client.Writer) *Reviewer {
	return &Reviewer{
		client: c, tokenReviewSlots: semaphore.NewWeighted(maxConcurrentTokenReviews),
		tokens: cache.NewLRUExpireCache(maxCachedTokens), decisions: cache.NewLRUExpireCache(maxCachedDecisions),
	}
}

// UserForToken returns the user that a bearer token belongs to, or ErrUnauthenticated if the API server rejects the token.
func (r *Reviewer) UserForToken(ctx context.Context, token string) (HubUser, error) {
	key := sha256.Sum256([]byte(token))
	if user, ok := r.tokens.Get(key); ok {
		return user.(HubUser), nil
	}
	if token == "" {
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
		return HubUser{}, fmt.Errorf("create a TokenReview: %s", phrase.Cause(err))
	}
	if !review.Status.Authenticated {
		return HubUser{}, ErrUnauthenticated
	}
	user := newHubUser(review.Status.User)
	r.tokens.Add(key, user, allowedFor)
	return user, nil
}

// Allows reports whether a user has a permission. With an error, it always returns false.
func (r *Reviewer) Allows(ctx context.Context, user HubUser, permission Permission) (bool, error) {
	key := struct {
		user [sha256.Size]byte
		Permission
	}{user.digest, permission}
	if allowed, ok := r.decisions.Get(key); ok {
		return allowed.(bool), nil
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Group: v1alpha1.GroupVersion.Group, Version: v1alpha1.GroupVersion.Version,
			Verb: permission.Verb, Resource: permission.Resource, Subresource: permission.Subresource,
			Namespace: permission.Namespace, Name: permission.Name,
		},
	}}
	for name, values := range user.Extra {
		review.Spec.Extra[name] = authorizationv1.ExtraValue(values)
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	if err := r.client.Create(ctx, review); err != nil {
		return false, fmt.Errorf("create a SubjectAccessReview: %s", phrase.Cause(err))
	}
	lifetime := deniedFor
	if review.Status.Allowed {
		lifetime = allowedFor
	}
	r.decisions.Add(key, review.Status.Allowed, lifetime)
	return review.Status.Allowed, nil
}
