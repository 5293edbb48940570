// Package sops encrypts sensitive objects with SOPS and age, in a form that sops decrypt and Flux open.
//
// Equal input encrypts differently each time, and the hub may hold public keys only. So each file carries
// a digest of what is in it, keyed so that a reader cannot test guesses against it.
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

// formatVersion is the release of sops whose format is written.
const formatVersion = "3.13.3"

// Sealer encrypts for one target. Equal Sealers write interchangeable files.
type Sealer struct {
	// recipients are sorted, and joined by commas.
	recipients string
	digestKey  [sha256.Size]byte
}

// ParseRecipients accepts X25519 keys only: any other sort is a plugin, which sops would run.
// Its error starts with the index in brackets, and does not quote the text, which may be a private key.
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

// New returns a Sealer for X25519 recipients. Digests are bound to scope, so that one tenant cannot learn
// another's values by having its own guesses digested, and to the recipients, so that changing them rewrites every file.
func New(recipients []string, hubKey []byte, scope string) Sealer {
	s := Sealer{recipients: strings.Join(slices.Compact(slices.Sorted(slices.Values(recipients))), ",")}
	copy(s.digestKey[:], hmacSHA256(hubKey, []byte(scope+"\n"+s.recipients)))
	return s
}

// Usable is false for the zero Sealer.
func (s Sealer) Usable() bool { return s.recipients != "" }

// Recipients returns the public keys, joined by commas.
func (s Sealer) Recipients() string { return s.recipients }

// Digest identifies a manifest.
func (s Sealer) Digest(plain []byte) string {
	return "v1-" + hex.EncodeToString(hmacSHA256(s.digestKey[:], plain))
}

func hmacSHA256(key, data []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(data)
	return mac.Sum(nil)
}

// Seal returns the encrypted file for a manifest, which carries a digest. No error quotes a value.
func (s Sealer) Seal(plain []byte, digest string) ([]byte, error) {
	if !s.Usable() {
		return nil, errors.New("there is no key to encrypt for")
	}
	object, err := manifest.Parse(plain)
	if err != nil {
		return nil, errors.New("the object cannot be read back")
	}
	pattern, err := encryptedRegex(object)
	if err != nil {
		return nil, err
	}
	manifest.Annotate(object, manifest.DigestAnnotation, digest)

	dataKey := make([]byte, 32)
	_, _ = rand.Read(dataKey)
	tree := sops.Tree{Branches: sops.TreeBranches{toBranch(object, manifest.Root)}, Metadata: sops.Metadata{EncryptedRegex: pattern}}
	modified := time.Now().UTC().Format(time.RFC3339)
	cipher := sopsaes.NewCipher()
	mac, err := tree.Encrypt(dataKey, cipher)
	if err == nil {
		mac, err = cipher.Encrypt(mac, dataKey, modified)
	}
	if err != nil {
		return nil, errors.New("sops cannot encrypt the object")
	}

	var stanzas manifest.List
	for recipient := range strings.SplitSeq(s.recipients, ",") {
		key := sopsage.MasterKey{Recipient: recipient}
		if err := key.Encrypt(dataKey); err != nil {
			return nil, fmt.Errorf("encrypt for %s: %w", recipient, err)
		}
		stanzas = append(stanzas, manifest.Fields{"recipient": recipient, "enc": key.EncryptedKey})
	}
	sealed := fromBranch(tree.Branches[0])
	sealed[sopsKey] = manifest.Fields{
		"age": stanzas, "lastmodified": modified, "mac": mac, "encrypted_regex": pattern, "version": formatVersion,
	}
	return manifest.Marshal(sealed)
}

// toBranch keeps the order that the file will have, because the MAC covers the values in order.
func toBranch(fields manifest.Fields, at manifest.Position) sops.TreeBranch {
	branch := make(sops.TreeBranch, 0, len(fields))
	for _, key := range at.Keys(fields) {
		branch = append(branch, sops.TreeItem{Key: key, Value: toTree(fields[key], manifest.Under(key))})
	}
	return branch
}

func toTree(value manifest.Value, at manifest.Position) manifest.Value {
	switch value := value.(type) {
	case manifest.Fields:
		return toBranch(value, at)
	case manifest.List:
		for i := range value {
			value[i] = toTree(value[i], manifest.InList)
		}
	case int64:
		return int(value)
	}
	return value
}

func fromBranch(branch sops.TreeBranch) manifest.Fields {
	fields := make(manifest.Fields, len(branch))
	for _, item := range branch {
		fields[item.Key.(string)] = fromTree(item.Value)
	}
	return fields
}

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
