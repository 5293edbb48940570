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

// contentTypes is used in place of the system's MIME table, which may be missing or wrong.
// A browser refuses to run a JavaScript module that is served with another type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8",
	".svg": "image/svg+xml", ".yaml": "application/yaml",
}

// registerPages adds the routes of the static files. The files hold no data about the fleet, so they need no sign-in.
func registerPages(routes *http.ServeMux) {
	routes.Handle("GET /api/v1/openapi.yaml", serveFile("openapi.yaml"))
	assets, _ := fs.Glob(files, "web/*")
	for _, name := range assets {
		routes.Handle("GET /assets/"+path.Base(name), serveFile(name))
	}
	// Every page is index.html, in which main.js picks the view. Keep this list in step with the routes in main.js.
	pages := []string{
		"{$}", "clusters/{name}", "targets/{namespace}/{name}", "targets/{namespace}/{name}/commits/{commit}",
		"changes", "releases", "rollouts", "compare", "compare/object",
	}
	for _, page := range pages {
		routes.Handle("GET /"+page, serveFile("web/index.html"))
	}
}

// serveFile serves an embedded file. Browsers may cache the file, but must revalidate it by its ETag.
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
