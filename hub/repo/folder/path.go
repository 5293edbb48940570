package folder

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// clusterDir is the directory for cluster-scoped objects. No namespace can have this name.
	clusterDir = "_cluster"
	// maxNameLength is the longest escaped name. File systems allow 255 bytes, and the rest is left for the extension.
	maxNameLength = 240
)

// Path returns the default path of an object's document, relative to the folder: namespace/[group/]resource/name.yaml.
// No two objects get the same path, even on a file system that ignores case, and every path is valid on Linux, macOS and Windows.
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

// reservedName matches the file names that have a special meaning: dot files such as .git and .sops.yaml,
// the device names of Windows, and "kustomization".
var reservedName = regexp.MustCompile(`^(\.|(con|prn|aux|nul|com\d|lpt\d)(\.|$)|kustomization$)`)

// escape turns a Kubernetes name into a safe file name. It percent-encodes every byte except lowercase letters, digits,
// dashes, underscores and dots. It also encodes the first byte of a reserved name, and the dot of a ".sops" suffix,
// which would make the file look encrypted. A name that gets too long is cut, and ends in a hash of the whole name.
func escape(name string) string {
	isReserved := reservedName.MatchString(name)
	sopsDot := -1
	if stem, ok := strings.CutSuffix(name, ".sops"); ok {
		sopsDot = len(stem)
	}
	var escaped strings.Builder
	for i := range len(name) {
		if isSafeInName(name[i]) && (i > 0 || !isReserved) && i != sopsDot {
			escaped.WriteByte(name[i])
		} else {
			fmt.Fprintf(&escaped, "%%%02X", name[i])
		}
	}
	if escaped.Len() <= maxNameLength {
		return escaped.String()
	}
	// A plus sign is always encoded above, so a shortened name cannot collide with a name that was not shortened.
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("+%x", sum[:16])
	return escaped.String()[:maxNameLength-len(suffix)] + suffix
}

func isSafeInName(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= '0' && c <= '9' || c == '-' || c == '_' || c == '.'
}
