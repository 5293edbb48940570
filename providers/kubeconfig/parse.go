package kubeconfig

import (
	"bytes"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/textfile"
)

// FromSecret returns the kubeconfig under key or, without one, under the first of the usual keys.
func FromSecret(secret *corev1.Secret, key string) ([]byte, error) {
	keys := []string{key}
	if key == "" {
		keys = []string{"value", "value.yaml", "kubeconfig", "config"}
	}
	for _, key := range keys {
		if data, ok := secret.Data[key]; ok {
			return data, nil
		}
	}
	return nil, problem.New(v1alpha1.KubeConfigKeyNotFoundReason,
		"Secret %s/%s has no key %s: set spec.kubeConfig.secretRef.key to one of its keys (%s)",
		secret.Namespace, secret.Name, strings.Join(keys, " or "),
		phrase.List(slices.Sorted(maps.Keys(secret.Data)), ", "))
}

func parse(data []byte) (*clientcmdapi.Config, error) {
	text := textfile.Decode(data)
	config, err := clientcmd.Load(text)
	if err != nil {
		return nil, invalid("%s", describeLoadError(err, text))
	}
	return config, nil
}

var (
	errorLine  = regexp.MustCompile(`yaml: line \d+`)
	errorField = regexp.MustCompile(`into Go struct field \w*\.([\w.-]+)`)
)

// describeLoadError says what is wrong in its own words, because clientcmd's errors can quote whole entries, tokens and all.
func describeLoadError(err error, text []byte) string {
	message := err.Error()
	decoded, decodeErr := base64.StdEncoding.DecodeString(string(bytes.TrimSpace(text)))
	switch {
	case decodeErr == nil && bytes.Contains(decoded, []byte("clusters")):
		return "it is base64-encoded twice: store the file as it is"
	case errorLine.MatchString(message):
		return "it does not parse as YAML near " + strings.TrimPrefix(errorLine.FindString(message), "yaml: ")
	case strings.Contains(message, "duplicate name"):
		return "two entries of one list have the same name"
	case strings.Contains(message, "illegal base64"):
		return "a field ending in -data is not base64: export it with kubectl config view --minify --flatten"
	case errorField.MatchString(message):
		return "the field " + errorField.FindStringSubmatch(message)[1] + " has the wrong type"
	case runtime.IsNotRegisteredError(err):
		return "it needs apiVersion: v1 and kind: Config"
	default:
		return "it is not a YAML or JSON document of kind Config"
	}
}

// currentContext returns the entries of the current context, or of the only one.
func currentContext(config *clientcmdapi.Config) (*clientcmdapi.Cluster, *clientcmdapi.AuthInfo, error) {
	names := slices.Sorted(maps.Keys(config.Contexts))
	name := config.CurrentContext
	switch {
	case len(names) == 0:
		return nil, nil, invalid("it has no context")
	case name == "" && len(names) == 1:
		name = names[0]
	case config.Contexts[name] == nil:
		return nil, nil, invalid("current-context names none of its contexts: set it to one of %s", phrase.List(names, ", "))
	}
	context := config.Contexts[name]
	cluster, ok := config.Clusters[context.Cluster]
	if !ok {
		return nil, nil, invalid("context %q names the cluster %q, which is not defined", name, context.Cluster)
	}
	if context.AuthInfo == "" {
		return cluster, &clientcmdapi.AuthInfo{}, nil
	}
	user, ok := config.AuthInfos[context.AuthInfo]
	if !ok {
		return nil, nil, invalid("context %q names the user %q, which is not defined", name, context.AuthInfo)
	}
	return cluster, user, nil
}
