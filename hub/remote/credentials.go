package remote

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/git"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

func readCredentials(ctx context.Context, reader client.Reader, provider *v1alpha1.GitProvider) (git.Credentials, error) {
	if provider.Spec.SecretRef == nil {
		return git.Credentials{}, nil
	}
	name := types.NamespacedName{Namespace: provider.Namespace, Name: string(provider.Spec.SecretRef.Name)}
	var secret corev1.Secret
	if err := reader.Get(ctx, name, &secret); apierrors.IsNotFound(err) {
		return git.Credentials{}, problem.New(v1alpha1.SecretNotFoundReason,
			"Secret %s does not exist: create it with the keys username and password, or bearerToken", name)
	} else if err != nil {
		return git.Credentials{}, fmt.Errorf("read Secret %s: %s", name, phrase.Cause(err))
	}
	return parseCredentials(&secret)
}

func parseCredentials(secret *corev1.Secret) (git.Credentials, error) {
	// Files and echo add a line ending, and Windows a byte order mark. Neither is ever part of a credential.
	value := func(key string) string {
		return strings.TrimRight(strings.TrimPrefix(string(secret.Data[key]), "\ufeff"), "\r\n")
	}
	c := git.Credentials{Username: value("username"), Password: value("password"), BearerToken: strings.TrimSpace(value("bearerToken"))}
	malformed := func(format string, args ...any) (git.Credentials, error) {
		return git.Credentials{}, problem.New(v1alpha1.SecretMalformedReason,
			"Secret %s/%s %s", secret.Namespace, secret.Name, fmt.Sprintf(format, args...))
	}
	switch {
	case c.Password == "" && c.BearerToken == "":
		return malformed("needs a value under password or bearerToken; its keys are: %s",
			phrase.List(slices.Sorted(maps.Keys(secret.Data)), ", "))
	case c.Password != "" && c.BearerToken != "":
		return malformed("has both password and bearerToken: remove one")
	case strings.ContainsFunc(c.Username+c.Password+c.BearerToken, unicode.IsControl):
		return malformed("has a line break or another control character inside a value: put each on one line")
	}
	return c, nil
}
