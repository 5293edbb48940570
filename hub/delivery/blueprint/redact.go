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
	"tideway.dev/tideway/internal/redact"
	"tideway.dev/tideway/spoke/apply"
)

const (
	// maxFormerValues is how many earlier values of Secrets the marker recognises. The oldest are dropped first.
	maxFormerValues = 32
	// Only earlier values with the length of a password or a token are recognised.
	minFormerLength = 4
	maxFormerLength = 256
	// maxSearchedBytes limits the search for earlier values, which takes one HMAC for each byte. A status shows less of a message.
	maxSearchedBytes = 2048
)

// formerValue lets the hub recognise an earlier value of a Secret in a message, without storing the value.
type formerValue struct {
	Length int    `json:"length"`
	Digest string `json:"digest"`
}

// secretDigester makes the digests of secret data that are stored on the spoke. They are keyed with the hub's key, so that
// someone who reads a digest cannot guess a weak password from it.
type secretDigester struct {
	key   []byte
	owner apply.Owner
}

// ofData returns the digest of a Secret's keys and values.
func (d secretDigester) ofData(secret *corev1.Secret) string {
	hash := hmac.New(sha256.New, d.key)
	fmt.Fprintln(hash, "blueprint", d.owner)
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		fmt.Fprintf(hash, "%s %x\n", key, secret.Data[key])
	}
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}

// keyID returns a value that changes with the hub's key, and does not reveal the key.
func (d secretDigester) keyID() string { return d.ofData(&corev1.Secret{}) }

// ofValue returns the record by which one value is recognised later.
func (d secretDigester) ofValue(value string) formerValue {
	hash := hmac.New(sha256.New, d.key)
	fmt.Fprintln(hash, "former", d.owner, value)
	return formerValue{Length: len(value), Digest: fmt.Sprintf("%.8x", hash.Sum(nil))}
}

// secretValues returns a Secret's values. For a value that is a JSON object it adds the strings inside, such as a registry's password.
func secretValues(secret *corev1.Secret) []string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		all = append(all, string(secret.Data[key]))
		if bytes.HasPrefix(secret.Data[key], []byte("{")) {
			all = append(all, values.Leaves(secret.Data[key])...)
		}
	}
	return all
}

// addFormerValues appends the values that a Secret loses when it changes from current to want.
func addFormerValues(former []formerValue, current, want *corev1.Secret, digester secretDigester) []formerValue {
	staying := secretValues(want)
	for _, value := range secretValues(current) {
		if len(value) < minFormerLength || len(value) > maxFormerLength || slices.Contains(staying, value) {
			continue
		}
		record := digester.ofValue(value)
		if slices.Contains(former, record) {
			continue
		}
		former = append(former, record)
		if len(former) > maxFormerValues {
			former = former[len(former)-maxFormerValues:]
		}
	}
	return former
}

// messageRedactor removes the values of the Blueprint's Secrets from text that comes from the spoke, before a status shows the text.
type messageRedactor struct {
	// values are the current values, on the hub and on the spoke.
	values redact.Secrets
	// marker has the digests of earlier values, and digester recognises them.
	marker   *platformMarker
	digester secretDigester
}

// addSecret adds the values of a Secret on the spoke. It ignores nil.
func (r *messageRedactor) addSecret(live *unstructured.Unstructured) {
	if live == nil {
		return
	}
	if secret, err := decode[corev1.Secret](live); err == nil {
		r.values = append(r.values, secretValues(secret)...)
	}
}

// redact returns the message as one line, without current or earlier values.
func (r *messageRedactor) redact(message string) string {
	hidden := slices.Clone(r.values)
	for _, former := range r.marker.Former {
		if former.Length <= 0 {
			continue
		}
		for start := 0; start < maxSearchedBytes && start+former.Length <= len(message); start++ {
			candidate := message[start : start+former.Length]
			if r.digester.ofValue(candidate) == former {
				hidden = append(hidden, candidate)
			}
		}
	}
	return phrase.Line(hidden.HideEchoes(message))
}
