// Package sops encrypts sensitive objects with SOPS and age, in a form that "sops decrypt" and Flux can decrypt.
// The hub uses an Encrypter, which it gets from the Keyring. The command line uses a Decrypter.
//
// The hub cannot tell from the ciphertext whether a file is up to date: the same input encrypts differently each time,
// and the hub may hold public keys only. Each file therefore carries a digest of its plaintext. The digest is an HMAC,
// so someone who can read the repository cannot use it to test guesses of a secret value.
package sops

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/getsops/sops/v3"
	sopsaes "github.com/getsops/sops/v3/aes"
	sopsage "github.com/getsops/sops/v3/age"

	"tideway.dev/tideway/spoke/manifest"
)

// formatVersion is the release of sops that the files name as their format.
const formatVersion = "3.13.3"

// Encrypter encrypts the objects of one GitTarget. Encrypters can be compared with ==, and equal ones write interchangeable
// files. The zero Encrypter has no recipients, and encrypts nothing.
type Encrypter struct {
	// recipients holds the age public keys, sorted and joined by commas. A slice would make the struct incomparable.
	recipients string
	digestKey  [sha256.Size]byte
}

// ParseRecipients validates age public keys, and returns them in their canonical form. It accepts only X25519 keys,
// because sops would run a plugin program for a plugin recipient.
//
// An error starts with the index of the bad key in brackets, so that the caller can put a field's name before it.
// It does not quote the key, which may be a private key that was pasted by mistake.
func ParseRecipients(texts []string) (recipients []string, _ error) {
	for i, text := range texts {
		recipient, err := age.ParseX25519Recipient(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("[%d] is not an X25519 public key: give what age-keygen -y prints", i)
		}
		recipients = append(recipients, recipient.String())
	}
	return recipients, nil
}

// NewEncrypter returns an Encrypter for X25519 recipients. Its digests are keyed with hubKey, and also depend on:
//
//   - scope, so that a tenant cannot learn another tenant's values by having the hub digest guesses of them;
//   - the recipients, so that changing them makes the hub encrypt every file again.
func NewEncrypter(recipients []string, hubKey []byte, scope string) Encrypter {
	e := Encrypter{recipients: strings.Join(slices.Compact(slices.Sorted(slices.Values(recipients))), ",")}
	copy(e.digestKey[:], hmacSHA256(hubKey, []byte(scope+"\n"+e.recipients)))
	return e
}

// Usable reports whether the Encrypter has recipients to encrypt for.
func (e Encrypter) Usable() bool { return e.recipients != "" }

// Recipients returns the public keys, joined by commas.
func (e Encrypter) Recipients() string { return e.recipients }

// CanDigest reports whether the Encrypter has a key for digests. It may have one without having recipients.
func (e Encrypter) CanDigest() bool { return e.digestKey != [sha256.Size]byte{} }

// Digest returns the keyed digest of a plaintext manifest. If a file carries that digest, the file is up to date.
func (e Encrypter) Digest(plain []byte) string {
	return "v1-" + hex.EncodeToString(hmacSHA256(e.digestKey[:], plain))
}

func hmacSHA256(key, data []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(data)
	return mac.Sum(nil)
}

// Encrypt returns the SOPS file for a plaintext manifest, with digest in an annotation. The recovery record, if there is one,
// is encrypted with the same key into a comment, which sops leaves alone. No error quotes a value of the manifest, which is why
// the errors of the parser and of sops are not passed on.
func (e Encrypter) Encrypt(plain []byte, record, digest string) ([]byte, error) {
	return e.encrypt(plain, record, digest, encryptedRegex)
}

// EncryptCredentials is Encrypt for an object of which only the values at some JSON pointers are secret.
// It encrypts the fewest keys that cover those values.
func (e Encrypter) EncryptCredentials(plain []byte, record, digest string, pointers []string) ([]byte, error) {
	return e.encrypt(plain, record, digest, func(object manifest.Fields) (string, error) { return credentialsRegex(object, pointers) })
}

func (e Encrypter) encrypt(plain []byte, record, digest string, regexOf func(manifest.Fields) (string, error)) ([]byte, error) {
	if !e.Usable() {
		return nil, errors.New("there is no key to encrypt for")
	}
	object, err := manifest.Parse(plain)
	if err != nil {
		return nil, errors.New("the object cannot be read back")
	}
	pattern, err := regexOf(object)
	if err != nil {
		return nil, err
	}
	manifest.Annotate(object, manifest.DigestAnnotation, digest)

	dataKey := make([]byte, 32)
	_, _ = rand.Read(dataKey)
	tree := sops.Tree{Branches: sops.TreeBranches{toBranch(object, manifest.RootKeyOrder)}, Metadata: sops.Metadata{EncryptedRegex: pattern}}
	modified := time.Now().UTC().Format(time.RFC3339)
	cipher := sopsaes.NewCipher()
	mac, err := tree.Encrypt(dataKey, cipher)
	if err == nil {
		mac, err = cipher.Encrypt(mac, dataKey, modified)
	}
	if err == nil {
		// An empty text stays empty.
		record, err = cipher.Encrypt(record, dataKey, manifest.RecordPrefix)
	}
	if err != nil {
		return nil, errors.New("sops cannot encrypt the object")
	}

	// The file holds the data key once for each recipient, encrypted for that recipient.
	var stanzas manifest.List
	for recipient := range strings.SplitSeq(e.recipients, ",") {
		key := sopsage.MasterKey{Recipient: recipient}
		if err := key.Encrypt(dataKey); err != nil {
			return nil, fmt.Errorf("encrypt for %s: %w", recipient, err)
		}
		stanzas = append(stanzas, manifest.Fields{"recipient": recipient, "enc": key.EncryptedKey})
	}
	encrypted := fromBranch(tree.Branches[0])
	encrypted[sopsKey] = manifest.Fields{
		"age": stanzas, "lastmodified": modified, "mac": mac, "encrypted_regex": pattern, "version": formatVersion,
	}
	return manifest.MarshalBetween("", encrypted, manifest.RecordLine(record))
}

// toBranch converts a map to sops' ordered representation. The keys get the order that they will have in the file,
// because the MAC covers the values in that order.
func toBranch(fields manifest.Fields, at manifest.KeyOrder) sops.TreeBranch {
	branch := make(sops.TreeBranch, 0, len(fields))
	for _, key := range at.Keys(fields) {
		branch = append(branch, sops.TreeItem{Key: key, Value: toTree(fields[key], manifest.KeyOrderUnder(key))})
	}
	return branch
}

// toTree converts a value to the types that sops handles. It changes lists in place.
func toTree(value manifest.Value, at manifest.KeyOrder) manifest.Value {
	switch value := value.(type) {
	case manifest.Fields:
		return toBranch(value, at)
	case manifest.List:
		for i := range value {
			value[i] = toTree(value[i], manifest.ListItemKeyOrder)
		}
	case int64:
		return int(value)
	}
	return value
}

// fromBranch is the inverse of toBranch.
func fromBranch(branch sops.TreeBranch) manifest.Fields {
	fields := make(manifest.Fields, len(branch))
	for _, item := range branch {
		fields[item.Key.(string)] = fromTree(item.Value)
	}
	return fields
}

// fromTree is the inverse of toTree.
func fromTree(value manifest.Value) manifest.Value {
	switch value := value.(type) {
	case sops.TreeBranch:
		return fromBranch(value)
	case manifest.List:
		for i := range value {
			value[i] = fromTree(value[i])
		}
	case int:
		return int64(value)
	}
	return value
}
