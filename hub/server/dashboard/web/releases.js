// The view of releases: which version of each application runs on which clusters.
import { clusterPage, parameters } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { layerGraph } from "./layers.js";
import {
  badge,
  clusterNames,
  empty,
  filters,
  finding,
  heading,
  input,
  mark,
  none,
  notice,
  polled,
  section,
  table,
} from "./parts.js";

// The most clusters and findings that one list shows, and the most pages of releases that are loaded.
const listed = 24;
const told = 5;
const pages = 10;
const worstFirst = ["Failing", "Warning", "Progressing", "Suspended", "Healthy"];
const byHealth = (a, b) => worstFirst.indexOf(a.health) - worstFirst.indexOf(b.health);

// releasesPanel loads up to maxPages pages of the releases that match a query, and shows what render makes of them.
function releasesPanel(signal, query, render) {
  return polled(signal, async () => {
    let items = [];
    let token;
    for (let n = 0; n < pages; n++) {
      const page = await get(["releases"], { ...query, limit: 5000, continue: token }, signal);
      items = items.concat(page.items);
      token = page.continue;
      if (!token) break;
    }
    return [
      token && notice("Warning", `these are the first ${number(items.length)} releases: choose a namespace`),
      render(items),
    ];
  });
}

// versionLabel shows a release's version or digest. A full hash at its end, as in a Flux revision, is cut to eight digits.
function version(r) {
  const text = r.version || r.digest;
  return text ? h("code", { title: r.digest }, text.replace(/([0-9a-f]{8})[0-9a-f]{32,}$/, "$1")) : none();
}

// releaseFindings shows the worst findings of some releases. locationOf names where each finding applies.
function problems(releases, place) {
  const all = releases.filter((r) => r.finding && r.health !== "Progressing").sort(byHealth);
  return [
    all.slice(0, told).map((r) => finding({ ...r.finding, step: place(r) })),
    all.length > told && h("p.faint", `and ${number(all.length - told)} more`),
  ];
}

// applicationSection shows one application, with a row for each of its versions and the most common version first.
function application([name, releases]) {
  const cluster = (r) => h("a.label", { href: clusterPage(r.cluster), title: r.health }, mark(r.health), r.cluster);
  const row = (same) => [
    version(same[0]),
    number(same.length),
    h(
      "span.labels",
      same.sort(byHealth).slice(0, listed).map(cluster),
      same.length > listed && h("span.faint", `and ${number(same.length - listed)} more`),
    ),
  ];
  const versions = [...Map.groupBy(releases, (r) => r.version || r.digest).values()].sort(
    (a, b) => b.length - a.length,
  );
  return section(
    [name, " ", h("span.faint", releases[0].source)],
    badge(releases.toSorted(byHealth)[0].health),
    table(["Version", "Clusters", "Where"], versions.map(row)),
    releases.map((r) => r.layers && layerGraph(r.layers)),
    problems(releases, (r) => r.cluster),
  );
}

export function releasesView(signal) {
  const query = parameters("namespace", "cluster");
  return [
    heading([], "Releases"),
    filters(
      ["releases"],
      "Show",
      input("Hub namespace", "namespace", query),
      input("Cluster", "cluster", query, { list: "clusters" }),
      clusterNames(signal),
    ),
    releasesPanel(signal, query, (items) =>
      items.length
        ? [...Map.groupBy(items, (r) => r.application)].map(application)
        : empty("No release that you can see", "Create a ModuleRelease, a Release, a BundleRelease or a Blueprint."),
    ),
  ];
}

// releasesOn shows the releases on one cluster, or nothing if the cluster has none.
export function releasesOn(signal, cluster) {
  return releasesPanel(
    signal,
    { cluster },
    (items) =>
      items.length > 0 &&
      section(
        "Releases",
        h("span.faint", count(items.length, "release")),
        table(
          ["Application", "Health", "Version", "Objects", "From"],
          items.map((r) => [r.application, badge(r.health), version(r), number(r.objects), r.source]),
        ),
        items.map((r) => r.layers && [h("h3", `Layers of ${r.application}`), layerGraph(r.layers)]),
        problems(items, (r) => r.application),
      ),
  );
}
