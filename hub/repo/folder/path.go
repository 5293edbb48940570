package folder

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	clusterDir = "_cluster"
	// File systems take 255 bytes in a name. The rest is for the extension.
	maxName = 240
)

// Path returns where an object's document goes, relative to the folder. No two objects share a path,
// even where case is ignored, and every path checks out on Linux, macOS and Windows.
func Path(resource schema.GroupResource, namespace, name string, sensitive bool) string {
	dir, extension := clusterDir, ".yaml"
	if sensitive {
		extension = ".sops.yaml"
	}
	if namespace != "" {
		dir = escape(namespace)
	}
	return dir + "/" + typeDir(resource) + "/" + escape(name) + extension
}

func typeDir(resource schema.GroupResource) string {
	if resource.Group == "" {
		return escape(resource.Resource)
	}
	return escape(resource.Group) + "/" + escape(resource.Resource)
}

// reserved matches the names that mean something to Windows, Git, kustomize or sops.
var reserved = regexp.MustCompile(`^(\.|(con|prn|aux|nul|com\d|lpt\d)(\.|$)|kustomization$)`)

// escape percent-encodes all but lowercase letters, digits, dashes, underscores and dots.
func escape(name string) string {
	plain := func(c byte) bool {
		return c >= 'a' && c <= 'z' || c >= '0' && c <= '9' || c == '-' || c == '_' || c == '.'
	}
	isReserved, sopsDot := reserved.MatchString(name), -1
	if stem, ok := strings.CutSuffix(name, ".sops"); ok {
		sopsDot = len(stem)
	}
	var escaped strings.Builder
	for i := range len(name) {
		if plain(name[i]) && (i > 0 || !isReserved) && i != sopsDot {
			escaped.WriteByte(name[i])
		} else {
			fmt.Fprintf(&escaped, "%%%02X", name[i])
		}
	}
	if escaped.Len() <= maxName {
		return escaped.String()
	}
	// No escaped name has a plus sign, so a shortened name cannot meet a whole one.
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("+%x", sum[:16])
	return escaped.String()[:maxName-len(suffix)] + suffix
}
