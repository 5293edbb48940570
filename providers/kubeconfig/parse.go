package kubeconfig

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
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

// FromSecret returns the kubeconfig that a Secret holds under key. If key is empty, FromSecret tries the keys value,
// value.yaml, kubeconfig and config, in that order.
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

// parse decodes a kubeconfig in YAML or JSON, which may have a byte order mark or be in UTF-16.
func parse(data []byte) (*clientcmdapi.Config, error) {
	text := textfile.Decode(data)
	config, err := clientcmd.Load(text)
	if err != nil {
		return nil, invalid("%s", describeLoadError(err, text))
	}
	return config, nil
}

// yamlErrorLine finds the line number in a YAML syntax error. The parser has no error type for those.
var yamlErrorLine = regexp.MustCompile(`yaml: (line \d+)`)

// describeLoadError says why clientcmd.Load has failed on text. It never passes on clientcmd's own message, which can
// quote whole entries together with their tokens.
func describeLoadError(err error, text []byte) string {
	decoded, decodeErr := base64.StdEncoding.DecodeString(string(bytes.TrimSpace(text)))
	if decodeErr == nil && bytes.Contains(decoded, []byte("clusters")) {
		return "it is base64-encoded twice: store the file as it is"
	}
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return "a field ending in -data is not base64: export it with kubectl config view --minify --flatten"
	}
	if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && typeErr.Field != "" {
		return "the field " + typeErr.Field + " has the wrong type"
	}
	if runtime.IsNotRegisteredError(err) {
		return "it needs apiVersion: v1 and kind: Config"
	}
	if match := yamlErrorLine.FindStringSubmatch(err.Error()); match != nil {
		return "it does not parse as YAML near " + match[1]
	}
	// clientcmd has no error type for a duplicate name.
	if strings.Contains(err.Error(), "duplicate name") {
		return "two entries of one list have the same name"
	}
	return "it is not a YAML or JSON document of kind Config"
}

// currentContext returns the cluster and the user of the current context. A kubeconfig with a single context does not need
// to name it in current-context.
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
