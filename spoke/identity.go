package spoke

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const fingerprintPrefix = "fingerprint-"

// IsFingerprint reports whether an id stands in for a UID that could not be read.
func IsFingerprint(id string) bool { return strings.HasPrefix(id, fingerprintPrefix) }

// DifferentClusters reports whether two ids prove that they belong to different clusters.
// A UID and a fingerprint prove nothing.
func DifferentClusters(a, b string) bool {
	return a != "" && b != "" && a != b && IsFingerprint(a) == IsFingerprint(b)
}

// identify asks who answers. Callers that ask at the same time share one request.
func (c *connection) identify(ctx context.Context) (string, error) {
	c.mu.Lock()
	forbidden := c.uidForbidden
	c.mu.Unlock()
	if forbidden {
		return c.fingerprint(), nil
	}
	select {
	case result := <-c.identity.DoChan("", func() (id any, err error) {
		// singleflight would raise a panic again where nothing can recover it.
		err = c.guard("identifying it", func() error { id, err = c.readIdentity(); return err })
		return id, err
	}):
		id, _ := result.Val.(string)
		return id, result.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (c *connection) readIdentity() (string, error) {
	ctx, cancel := context.WithTimeout(c.ctx, probeTimeout)
	defer cancel()
	body, err := c.get("/api/v1/namespaces", metav1.NamespaceSystem).DoRaw(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return "", err
	}
	c.mu.Lock()
	c.uidForbidden = err != nil
	c.mu.Unlock()
	if err != nil {
		return c.fingerprint(), nil
	}
	var namespace metav1.PartialObjectMetadata
	if err := json.Unmarshal(body, &namespace); err != nil {
		return "", fmt.Errorf("decode the namespace kube-system: %w", err)
	}
	// The id goes into commits and files, so a cluster must not be able to put just anything there.
	if id := string(namespace.UID); id != "" && len(validation.IsValidLabelValue(id)) == 0 {
		return id, nil
	}
	return "", errors.New("the namespace kube-system has no valid UID")
}

func (c *connection) fingerprint() string {
	config := c.cluster.GetConfig()
	// Line endings and wrapping do not make it another CA.
	authority := strings.Join(strings.Fields(string(config.CAData)), "")
	sum := sha256.Sum256([]byte(config.Host + "\n" + authority))
	return fingerprintPrefix + hex.EncodeToString(sum[:16])
}
