package sops

import (
	"bytes"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/manifest"
)

func newIdentity(t *testing.T) *age.X25519Identity {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	return identity
}

func TestOnlyARecipientDecryptsAnUneditedFile(t *testing.T) {
	recipient := newIdentity(t)
	file, err := NewEncrypter([]string{recipient.Recipient().String()}, []byte("key"), "").Encrypt([]byte(plain), `{"deleting":true}`, "digest")
	require.NoError(t, err)
	require.NotContains(t, string(file), "aHVudGVyMg==")
	want, err := manifest.Parse([]byte(plain))
	require.NoError(t, err)
	id, _ := manifest.IdentityOf(want)

	for _, c := range []struct {
		name, keys string
		file       []byte
		decrypts   bool
	}{
		{"a recipient", recipient.String(), file, true},
		{"a key file from a Windows editor", "\ufeff  " + recipient.String() + "\r\n", file, true},
		{"someone else", newIdentity(t).String(), file, false},
		{"a file that was edited without sops", recipient.String(), bytes.Replace(file, []byte(": digest"), []byte(": edited"), 1), false},
	} {
		t.Run(c.name, func(t *testing.T) {
			decrypter, err := NewDecrypter([]byte(c.keys))
			require.NoError(t, err)
			got, record, err := decrypter.Decrypt(c.file, id)
			if !c.decrypts {
				require.Error(t, err)
				return
			}
			require.NoError(t, err)
			require.Equal(t, want, got)
			require.JSONEq(t, `{"deleting":true}`, record)
		})
	}
	_, _, err = Decrypter{}.Decrypt(file, id)
	require.ErrorIs(t, err, ErrNoKey)
}
