// The address holds all that a view shows, so every view can be linked to.

export function address(segments, query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return "/" + segments.map(encodeURIComponent).join("/") + (search && "?" + search);
}

// parameters returns those of the address that have one of these names.
export function parameters(...names) {
  const search = new URLSearchParams(location.search);
  return Object.fromEntries(names.map((name) => [name, search.get(name) ?? ""]));
}

export const refFilter = (ref) => ({
  namespace: ref.namespace,
  kind: `${ref.kind}.${ref.group ?? ""}`.replace(/\.$/, ""),
  name: ref.name,
});

export const clusterPage = (name) => address(["clusters", name]);
export const targetPage = (target) => address(["targets", ...target.split("/")]);
export const commitPath = (target, commit) => ["targets", ...target.split("/"), "commits", commit];

export function navigate(url) {
  history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}
