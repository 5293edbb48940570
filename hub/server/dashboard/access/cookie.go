package access

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/hub/internal/secrets"
)

const (
	keyName = "session.key"
	keySize = 32
	// A browser limits a cookie to 4 KiB, which one user's groups can exceed. A value is therefore split over several cookies.
	chunkSize = 3800
	maxChunks = 4
)

var errTooLarge = errors.New("the token or the list of groups does not fit in 15 KiB of cookies")

// loadKey returns the key with which all replicas encrypt cookies, and creates the key if there is none yet.
func loadKey(ctx context.Context, store secrets.Store, namespace string) ([]byte, error) {
	name := client.ObjectKey{Namespace: namespace, Name: secrets.HubKeys}
	data, _, err := store.Ensure(ctx, name, func(key string) bool { return key == keyName }, func() (map[string][]byte, error) {
		key := make([]byte, keySize)
		_, err := rand.Read(key)
		return map[string][]byte{keyName: key}, err
	})
	if err == nil && len(data[keyName]) != keySize {
		err = fmt.Errorf("%s in Secret %s is not %d bytes long: remove it, so that it is generated again", keyName, name, keySize)
	}
	return data[keyName], err
}

// encryptedCookie stores a T in the browser as an encrypted JWT, so that the hub keeps no sessions and any replica can read it.
type encryptedCookie[T any] struct {
	name     string
	key      []byte
	lifetime time.Duration
	sameSite http.SameSite
	// secure is true if the dashboard is known to be served over HTTPS.
	secure bool
}

func (c encryptedCookie[T]) chunkName(i int) string { return fmt.Sprintf("%s-%d", c.name, i) }

// write encrypts a value and sets the cookie. The JWT's audience is the cookie's name, so that one cookie cannot pass for another.
func (c encryptedCookie[T]) write(w http.ResponseWriter, r *http.Request, value T) error {
	encrypter, err := jose.NewEncrypter(jose.A256GCM, jose.Recipient{Algorithm: jose.DIRECT, Key: c.key}, nil)
	if err != nil {
		return err
	}
	claims := jwt.Claims{Audience: jwt.Audience{c.name}, Expiry: jwt.NewNumericDate(time.Now().Add(c.lifetime))}
	text, err := jwt.Encrypted(encrypter).Claims(claims).Claims(value).Serialize()
	if err != nil {
		return err
	}
	if len(text) > chunkSize*maxChunks {
		return errTooLarge
	}
	c.set(w, r, text)
	return nil
}

// set splits text over the cookie's chunks, and removes the chunks that are not needed. An empty text removes the whole cookie.
func (c encryptedCookie[T]) set(w http.ResponseWriter, r *http.Request, text string) {
	for i := range maxChunks {
		chunk := &http.Cookie{ //nolint:gosec // Secure cannot always be set, because a port-forward uses plain HTTP.
			Name: c.chunkName(i), Value: text[:min(len(text), chunkSize)], Path: "/", MaxAge: int(c.lifetime.Seconds()),
			HttpOnly: true, SameSite: c.sameSite, Secure: c.secure || r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
		}
		text = text[len(chunk.Value):]
		if chunk.Value == "" {
			chunk.MaxAge = -1
		}
		http.SetCookie(w, chunk)
	}
}

// read returns the cookie's value. ok is false if the cookie is missing, altered or expired.
func (c encryptedCookie[T]) read(r *http.Request) (value T, ok bool) {
	var text strings.Builder
	for i := range maxChunks {
		if chunk, err := r.Cookie(c.chunkName(i)); err == nil {
			text.WriteString(chunk.Value)
		}
	}
	token, err := jwt.ParseEncrypted(text.String(), []jose.KeyAlgorithm{jose.DIRECT}, []jose.ContentEncryption{jose.A256GCM})
	if err != nil {
		return value, false
	}
	var claims jwt.Claims
	if err := token.Claims(c.key, &claims, &value); err != nil {
		return value, false
	}
	return value, claims.ValidateWithLeeway(jwt.Expected{AnyAudience: jwt.Audience{c.name}}, 0) == nil
}
