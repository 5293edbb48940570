package authority

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/internal/pki"
)

func TestACertificateIsReusedAndThenRenewedBeforeItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caCertificate, caKey, err := pki.Generate()
		require.NoError(t, err)
		ca, err := pki.Load(caCertificate, caKey)
		require.NoError(t, err)
		certificate := &Certificate{Authority: ca, Hosts: []string{"hub.example"}}
		first, err := certificate.Get()
		require.NoError(t, err)

		time.Sleep(24 * time.Hour)
		second, err := certificate.Get()
		require.NoError(t, err)
		require.Same(t, first, second)

		time.Sleep(time.Until(first.Leaf.NotAfter) - 24*time.Hour)
		renewed, err := certificate.Get()
		require.NoError(t, err)
		require.True(t, renewed.Leaf.NotAfter.After(first.Leaf.NotAfter))
		require.NoError(t, renewed.Leaf.VerifyHostname("hub.example"))
	})
}
