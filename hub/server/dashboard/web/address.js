// Builds and reads the page's URL. The URL holds everything that decides what a view shows, so every view can be
// linked to.

// buildUrl joins path segments and a query into a URL. Query parameters with empty values are left out.
export function buildUrl(segments, query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return "/" + segments.map(encodeURIComponent).join("/") + (search && "?" + search);
}

// queryParams returns the named parameters of the current URL, with "" for each that is missing.
export function queryParams(...names) {
  const search = new URLSearchParams(location.search);
  return Object.fromEntries(names.map((name) => [name, search.get(name) ?? ""]));
}

// objectFilter returns the query parameters that select one object. The kind is "Kind.group", or "Kind" in the core
// group.
export const objectFilter = (ref) => ({
  namespace: ref.namespace,
  kind: `${ref.kind}.${ref.group ?? ""}`.replace(/\.$/, ""),
  name: ref.name,
});

export const clusterUrl = (name) => buildUrl(["clusters", name]);
export const targetUrl = (target) => buildUrl(["targets", ...target.split("/")]);
export const commitPath = (target, commit) => ["targets", ...target.split("/"), "commits", commit];

// navigate goes to another view without loading the page again. main.js listens for the event.
export function navigate(url) {
  history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}
