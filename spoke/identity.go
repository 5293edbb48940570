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

// IsFingerprint reports whether a cluster ID is a fingerprint. A cluster's ID is normally the UID of its kube-system
// namespace. If the credentials may not read that namespace, a hash of the server's address and CA stands in for it.
func IsFingerprint(id string) bool { return strings.HasPrefix(id, fingerprintPrefix) }

// DifferentClusters reports whether two IDs are sure to belong to different clusters. It returns false if either ID is
// empty, and for a UID and a fingerprint, which cannot be compared.
func DifferentClusters(a, b string) bool {
	return a != "" && b != "" && a != b && IsFingerprint(a) == IsFingerprint(b)
}

// clusterID returns the ID of the cluster that answers on the connection now. Concurrent callers share one request.
func (c *connection) clusterID(ctx context.Context) (string, error) {
	c.mu.Lock()
	forbidden := c.uidForbidden
	c.mu.Unlock()
	if forbidden {
		return c.fingerprint(), nil
	}
	results := c.idRequests.DoChan("", func() (any, error) {
		// Catch a panic here, because singleflight would raise it again in a goroutine where nothing can recover it.
		var id string
		err := c.catchPanic("reading the cluster's ID", func() (err error) {
			id, err = c.readClusterID()
			return err
		})
		return id, err
	})
	select {
	case result := <-results:
		id, _ := result.Val.(string)
		return id, result.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// readClusterID requests the UID of the kube-system namespace, and returns the fingerprint if that is forbidden.
func (c *connection) readClusterID() (string, error) {
	ctx, cancel := context.WithTimeout(c.ctx, probeTimeout)
	defer cancel()
	body, err := c.get("/api/v1/namespaces", metav1.NamespaceSystem).DoRaw(ctx)
	forbidden := apierrors.IsForbidden(err)
	if err != nil && !forbidden {
		return "", err
	}
	c.mu.Lock()
	c.uidForbidden = forbidden
	c.mu.Unlock()
	if forbidden {
		return c.fingerprint(), nil
	}
	var namespace metav1.PartialObjectMetadata
	if err := json.Unmarshal(body, &namespace); err != nil {
		return "", fmt.Errorf("decode the namespace kube-system: %w", err)
	}
	// The ID is written into commits and files, so a cluster must not be able to choose arbitrary text for it.
	id := string(namespace.UID)
	if id == "" || len(validation.IsValidLabelValue(id)) > 0 {
		return "", errors.New("the namespace kube-system has no valid UID")
	}
	return id, nil
}

// fingerprint returns a cluster ID that is made from the server's address and CA.
func (c *connection) fingerprint() string {
	config := c.cluster.GetConfig()
	// Drop all white space, so that the same CA with other line endings or wrapping gives the same fingerprint.
	authority := strings.Join(strings.Fields(string(config.CAData)), "")
	sum := sha256.Sum256([]byte(config.Host + "\n" + authority))
	return fingerprintPrefix + hex.EncodeToString(sum[:16])
}
