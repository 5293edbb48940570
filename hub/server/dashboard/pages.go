package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"time"
)

//go:embed openapi.yaml web
var files embed.FS

// The system's table of types may be missing or wrong, and a browser runs no module of another type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8",
	".svg": "image/svg+xml", ".yaml": "application/yaml",
}

// registerPages adds the files, which hold no data and need no login.
func registerPages(routes *http.ServeMux) {
	routes.Handle("GET /api/v1/openapi.yaml", serveFile("openapi.yaml"))
	assets, _ := fs.Glob(files, "web/*")
	for _, name := range assets {
		routes.Handle("GET /assets/"+path.Base(name), serveFile(name))
	}
	for _, view := range []string{
		"{$}", "clusters/{name}", "targets/{namespace}/{name}", "targets/{namespace}/{name}/commits/{commit}", "changes", "releases", "rollouts", "compare", "compare/object",
	} {
		routes.Handle("GET /"+view, serveFile("web/index.html"))
	}
}

func serveFile(name string) http.HandlerFunc {
	content, _ := files.ReadFile(name)
	tag := fmt.Sprintf(`"%x"`, sha256.Sum256(content))
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("ETag", tag)
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	}
}
