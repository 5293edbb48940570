package sops

import (
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"
)

const plain = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\ndata:\n  password: aHVudGVyMg==\n"

func TestADigestDependsOnTheKeyTheTenantAndTheRecipients(t *testing.T) {
	digest := func(recipient, hubKey, scope string) string {
		return NewEncrypter([]string{recipient}, []byte(hubKey), scope).Digest([]byte(plain))
	}
	first := digest("age1a", "key", "shop/east")
	// Stored files carry this digest, so a change to it rewrites every Secret of every user.
	require.Equal(t, "v1-1512e54fca26467e370bcc031145c6292b542cf52cd6b1db33c508381c5f53e0", first)
	require.NotEqual(t, first, digest("age1b", "key", "shop/east"))
	require.NotEqual(t, first, digest("age1a", "other", "shop/east"))
	require.NotEqual(t, first, digest("age1a", "key", "mall/east"))
}

func TestEncryptRefusesWhatItCannotHide(t *testing.T) {
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	encrypter := NewEncrypter([]string{identity.Recipient().String()}, []byte("key"), "")
	for _, copied := range []string{"hunter2", "aHVudGVyMg=="} {
		secret := "apiVersion: v1\nkind: Secret\nmetadata: {annotations: {name: was " + copied + "}}\ndata: {a: aHVudGVyMg==}"
		_, err := encrypter.Encrypt([]byte(secret), "", "")
		require.ErrorContains(t, err, "annotation name repeats a value")
	}
	_, err = encrypter.Encrypt([]byte("apiVersion: a/v1\nkind: Token\nmetadata: {}\nname: hunter2"), "", "")
	require.ErrorContains(t, err, "top-level field named name")
	_, err = Encrypter{}.Encrypt([]byte(plain), "", "")
	require.ErrorContains(t, err, "no key")
}
