//go:build linux

package chaos

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base32"
	"encoding/base64"
	"encoding/pem"
	"fmt"

	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/test/chaos/check"
)

// contentOf returns the top-level fields of an object that holds a value. About every third ConfigMap, Widget and Deployment also
// gets a credential, whose key is then returned.
func (r *chaosRun) contentOf(kind workloadKind, value string) (content map[string]any, key string) {
	var text string
	switch kind {
	case secrets:
		text = fmt.Sprintf(`data: {value: %q}`, base64.StdEncoding.EncodeToString([]byte(check.Secret+value)))
	case roles:
		text = fmt.Sprintf(`rules: [{apiGroups: [""], resources: [configmaps], resourceNames: [%q], verbs: [get]}]`, value)
	case deployments:
		env := `{name: TOKEN_TTL, value: "3600"}`
		key = pick(r, "", "", "", "DB_PASSWORD", "DATABASE_URL")
		if key != "" {
			env += fmt.Sprintf(`, {name: %s, value: %q}`, key, r.credential(key))
		}
		text = fmt.Sprintf(`spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
  spec: {containers: [{name: web, image: "shop/web:%s", env: [%s]}]}}}`, value, env)
	case configMaps, widgets:
		data := fmt.Sprintf(`value: %q`, value)
		key = pick(r, "", "", "", "", "", "", "DATABASE_URL", "identity.pem", "github")
		if key != "" {
			data += fmt.Sprintf(`, %s: %q`, key, r.credential(key))
		}
		text = "data: {" + data + "}"
	}
	r.must(yaml.Unmarshal([]byte(text), &content))
	return content, key
}

// credential returns a new, made-up credential of the sort that belongs under key. It contains check.Credential.
func (r *chaosRun) credential(key string) string {
	noise := sha256.Sum256(fmt.Append(nil, r.seed, r.serial))
	password := check.Credential + base32.StdEncoding.EncodeToString(noise[:15])
	switch key {
	case "DATABASE_URL":
		return "postgres://shop:" + password + "@db.shop.svc:5432/shop"
	case "github":
		return "ghp_" + password
	case "identity.pem":
		// The seed follows 16 bytes of PKCS #8. So its third byte starts a group of base64, and the marker shows in the PEM.
		marker, err := base64.StdEncoding.DecodeString(check.Credential)
		r.must(err)
		copy(noise[2:], marker)
		der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(noise[:]))
		r.must(err)
		return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	default:
		return password
	}
}
