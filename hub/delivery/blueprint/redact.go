package blueprint

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/hub/delivery/values"
	"tideway.dev/tideway/internal/phrase"
)

// Of the values that Secrets have had, the last few of a password's length are recognised, in as much of a message as may be shown.
const maxFormer, shortestFormer, longestFormer, maxSearched = 32, 4, 256, 2048

// formerValue recognises one without holding it.
type formerValue struct {
	Length int    `json:"length"`
	Digest string `json:"digest"`
}

// valuesOf also has the strings inside a value in JSON, such as the password of a registry.
func valuesOf(secret *corev1.Secret) (all []string) {
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		all = append(all, string(secret.Data[key]))
		if bytes.HasPrefix(secret.Data[key], []byte("{")) {
			all = append(all, values.Leaves(secret.Data[key])...)
		}
	}
	return all
}

// hide takes a Secret on the cluster, or nil.
func (v *visit) hide(live *unstructured.Unstructured) {
	if live == nil {
		return
	}
	if secret, err := decode[corev1.Secret](live); err == nil {
		v.hidden = append(v.hidden, valuesOf(secret)...)
	}
}

func (v *visit) former(value string) formerValue {
	hash := hmac.New(sha256.New, v.key)
	fmt.Fprintln(hash, "former", v.owner, value)
	return formerValue{Length: len(value), Digest: fmt.Sprintf("%.8x", hash.Sum(nil))}
}

// remember notes the values that a Secret is about to lose.
func (v *visit) remember(live, want *corev1.Secret) {
	kept := valuesOf(want)
	for _, value := range valuesOf(live) {
		if f := v.former(value); f.Length >= shortestFormer && f.Length <= longestFormer && !slices.Contains(kept, value) && !slices.Contains(v.marker.Former, f) {
			v.marker.Former = append(v.marker.Former[max(len(v.marker.Former)-maxFormer+1, 0):], f)
		}
	}
}

// quote is for the words of a controller on the spoke.
func (v *visit) quote(message string) string {
	hidden := slices.Clone(v.hidden)
	for _, f := range v.marker.Former {
		for at := 0; f.Length > 0 && at+f.Length <= len(message) && at < maxSearched; at++ {
			if text := message[at : at+f.Length]; v.former(text) == f {
				hidden = append(hidden, text)
			}
		}
	}
	return phrase.Line(hidden.HideEchoes(message))
}
