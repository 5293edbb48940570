// The view of releases: which version of each application runs on which clusters.
import { clusterUrl, queryParams } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { formatCount, formatNumber } from "./format.js";
import { layerGraph } from "./layers.js";
import {
  clusterDatalist,
  emptyState,
  filterForm,
  findingBox,
  heading,
  healthBadge,
  healthIcon,
  input,
  notice,
  noValue,
  pollingPanel,
  section,
  table,
} from "./parts.js";

// The most clusters and findings that one list shows, and the most pages of releases that are loaded.
const maxClusters = 24;
const maxFindings = 5;
const maxPages = 10;
const worstFirst = ["Failing", "Warning", "Progressing", "Suspended", "Healthy"];
const byHealth = (a, b) => worstFirst.indexOf(a.health) - worstFirst.indexOf(b.health);

// releasesPanel loads up to maxPages pages of the releases that match a query, and shows what render makes of them.
function releasesPanel(signal, query, render) {
  return pollingPanel(signal, async () => {
    let items = [];
    let token;
    for (let n = 0; n < maxPages; n++) {
      const page = await get(["releases"], { ...query, limit: 5000, continue: token }, signal);
      items = items.concat(page.items);
      token = page.continue;
      if (!token) break;
    }
    return [
      token && notice("Warning", `these are the first ${formatNumber(items.length)} releases: choose a namespace`),
      render(items),
    ];
  });
}

// versionLabel shows a release's last good version or digest, and the version that fails, if there is one. A full hash
// at the end of either, as in a Flux revision, is cut to eight digits.
function versionLabel(release) {
  const shorten = (version) => version.replace(/([0-9a-f]{8})[0-9a-f]{32,}$/, "$1");
  const text = release.version || release.digest;
  const good = text ? h("code", { title: release.digest }, shorten(text)) : noValue();
  return release.failingVersion ? h("span", good, " (", h("code", shorten(release.failingVersion)), " fails)") : good;
}

// releaseFindings shows the worst findings of some releases. locationOf names where each finding applies.
function releaseFindings(releases, locationOf) {
  const all = releases.filter((release) => release.finding && release.health !== "Progressing").sort(byHealth);
  return [
    all.slice(0, maxFindings).map((release) => findingBox({ ...release.finding, step: locationOf(release) })),
    all.length > maxFindings && h("p.faint", `and ${formatNumber(all.length - maxFindings)} more`),
  ];
}

// applicationSection shows one application, with a row for each of its versions and the most common version first.
function applicationSection([name, releases]) {
  const cluster = (release) =>
    h(
      "a.label",
      { href: clusterUrl(release.cluster), title: release.health },
      healthIcon(release.health),
      release.cluster,
    );
  const row = (withVersion) => [
    versionLabel(withVersion[0]),
    formatNumber(withVersion.length),
    h(
      "span.labels",
      withVersion.sort(byHealth).slice(0, maxClusters).map(cluster),
      withVersion.length > maxClusters && h("span.faint", `and ${formatNumber(withVersion.length - maxClusters)} more`),
    ),
  ];
  const versionsOf = (release) => [release.version || release.digest, release.failingVersion].join(" ");
  const versions = [...Map.groupBy(releases, versionsOf).values()].sort((a, b) => b.length - a.length);
  return section(
    [name, " ", h("span.faint", releases[0].source)],
    healthBadge(releases.toSorted(byHealth)[0].health),
    table(["Version", "Clusters", "Where"], versions.map(row)),
    releases.map((release) => release.layers && layerGraph(release.layers)),
    releaseFindings(releases, (release) => release.cluster),
  );
}

export function releasesView(signal) {
  const query = queryParams("namespace", "cluster");
  return [
    heading([], "Releases"),
    filterForm(
      ["releases"],
      "Show",
      input("Hub namespace", "namespace", query),
      input("Cluster", "cluster", query, { list: "clusters" }),
      clusterDatalist(signal),
    ),
    releasesPanel(signal, query, (items) =>
      items.length
        ? [...Map.groupBy(items, (release) => release.application)].map(applicationSection)
        : emptyState(
            "No release that you can see",
            "Create a ModuleRelease, a Release, a BundleRelease or a Blueprint.",
          ),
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
        h("span.faint", formatCount(items.length, "release")),
        table(
          ["Application", "Health", "Version", "Objects", "From"],
          items.map((release) => [
            release.application,
            healthBadge(release.health),
            versionLabel(release),
            formatNumber(release.objects),
            release.source,
          ]),
        ),
        items.map(
          (release) => release.layers && [h("h3", `Layers of ${release.application}`), layerGraph(release.layers)],
        ),
        releaseFindings(items, (release) => release.application),
      ),
  );
}
