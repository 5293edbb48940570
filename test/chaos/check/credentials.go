package check

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A target without a key writes the placeholder in place of a credential, and gives the object the label.
const (
	placeholder   = "(withheld)"
	withheldLabel = "tideway.dev/withheld"
)

// form says how an object has to be written.
type form int

const (
	plainForm form = iota
	secretForm
	partlyEncryptedForm
	withheldForm
)

func formOf(live unstructured.Unstructured, hasKey bool) form {
	switch {
	case live.GetKind() == "Secret":
		return secretForm
	case !strings.Contains(fmt.Sprint(live.Object), Credential):
		return plainForm
	case hasKey:
		return partlyEncryptedForm
	default:
		return withheldForm
	}
}

func (f form) encrypted() bool { return f == secretForm || f == partlyEncryptedForm }

func (f form) extension() string {
	if f.encrypted() {
		return ".sops.yaml"
	}
	return ".yaml"
}

// harmlessValues returns values of an object that stay readable beside an encrypted credential. The label Value is not among
// them, because SOPS encrypts by the name of the key, and an environment variable has the same key.
func harmlessValues(object unstructured.Unstructured) []any {
	data, _, _ := unstructured.NestedString(object.Object, "data", Value)
	return []any{object.GetLabels()[Life], data, containerOf(object)["image"]}
}

// containerOf returns the first container of a Deployment, or nil.
func containerOf(object unstructured.Unstructured) map[string]any {
	containers, _, _ := unstructured.NestedSlice(object.Object, "spec", "template", "spec", "containers")
	if len(containers) == 0 {
		return nil
	}
	container, _ := containers[0].(map[string]any)
	return container
}

// mask returns a copy of a JSON value in which each string that contains part is the placeholder.
func mask(value any, part string) any {
	switch value := value.(type) {
	case string:
		if strings.Contains(value, part) {
			return placeholder
		}
	case []any:
		masked := make([]any, len(value))
		for i, item := range value {
			masked[i] = mask(item, part)
		}
		return masked
	case map[string]any:
		masked := map[string]any{}
		for key, item := range value {
			masked[key] = mask(item, part)
		}
		return masked
	}
	return value
}
