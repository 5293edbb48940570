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
	// A browser keeps 4 KiB in a cookie, which the groups of one person can exceed.
	chunkSize, maxChunks = 3800, 4
)

var errTooLarge = errors.New("the token or the list of groups does not fit in 15 KiB of cookies")

// loadKey returns the key that all replicas share, and creates it if there is none yet.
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

// encryptedCookie keeps a T in the browser, encrypted, so that the hub needs no memory of it.
type encryptedCookie[T any] struct {
	name     string
	key      []byte
	lifetime time.Duration
	sameSite http.SameSite
	// secure is true if the dashboard is known to be served over HTTPS.
	secure bool
}

func (c encryptedCookie[T]) chunkName(i int) string { return fmt.Sprintf("%s-%d", c.name, i) }

func (c encryptedCookie[T]) write(w http.ResponseWriter, r *http.Request, value T) error {
	encrypter, err := jose.NewEncrypter(jose.A256GCM, jose.Recipient{Algorithm: jose.DIRECT, Key: c.key}, nil)
	if err != nil {
		return err
	}
	claims := jwt.Claims{Audience: jwt.Audience{c.name}, Expiry: jwt.NewNumericDate(time.Now().Add(c.lifetime))}
	text, err := jwt.Encrypted(encrypter).Claims(claims).Claims(value).Serialize()
	if err != nil {
		return err
	} else if len(text) > chunkSize*maxChunks {
		return errTooLarge
	}
	c.set(w, r, text)
	return nil
}

// set with "" removes the cookie.
func (c encryptedCookie[T]) set(w http.ResponseWriter, r *http.Request, text string) {
	for i := range maxChunks {
		chunk := &http.Cookie{ //nolint:gosec // A port-forward is plain HTTP.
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

func (c encryptedCookie[T]) read(r *http.Request) (value T, ok bool) {
	var text strings.Builder
	for i := range maxChunks {
		if chunk, err := r.Cookie(c.chunkName(i)); err == nil {
			text.WriteString(chunk.Value)
		}
	}
	token, err := jwt.ParseEncrypted(text.String(), []jose.KeyAlgorithm{jose.DIRECT}, []jose.ContentEncryption{jose.A256GCM})
	var claims jwt.Claims
	if err != nil || token.Claims(c.key, &claims, &value) != nil {
		return value, false
	}
	return value, claims.ValidateWithLeeway(jwt.Expected{AnyAudience: jwt.Audience{c.name}}, 0) == nil
}
