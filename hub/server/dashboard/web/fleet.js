// The view of the whole fleet: a summary, a map of tiles and a table of clusters, all fed by the event stream.
import { buildUrl, clusterUrl, queryParams } from "./address.js";
import { h, memoize, setChildren } from "./dom.js";
import { formatCount, formatNumber, liveAge } from "./format.js";
import { fleet, onUpdate } from "./live.js";
import {
  emptyState,
  field,
  healthBadge,
  healthIcon,
  input,
  labelLinks,
  lastCommit,
  mirrorDelay,
  noValue,
} from "./parts.js";

// The health states, with the worst first.
const states = ["Failing", "Warning", "Progressing", "Unmirrored", "Suspended", "Healthy"];
// A fleet with at least this many clusters also gets a map, which shows all clusters on one screen.
const minClustersForMap = 25;

const byName = new Intl.Collator("en", { numeric: true }).compare;
const byHealth = (a, b) => states.indexOf(a.health) - states.indexOf(b.health);

// matches reports whether a cluster matches one word of a search. A word with = or != tests a label. Any other word
// must occur in the cluster's name, version, health, reason or labels. The Go package overview has the same rules.
function matches(cluster, word) {
  const [, key, not, value] = word.match(/^([^!=]+)(!?)=(.+)$/) ?? [];
  if (key) return (cluster.labels?.[key] === value) !== Boolean(not);
  return searchText(cluster).includes(word.toLowerCase());
}

const searchText = memoize((cluster) =>
  [
    cluster.name,
    cluster.version,
    cluster.health,
    cluster.finding?.reason,
    ...Object.entries(cluster.labels ?? {}).map((pair) => pair.join("=")),
  ]
    .join(" ")
    .toLowerCase(),
);

const columns = ["Health", "Cluster", "Version", "Labels", "Objects", "Delay", "Last commit"];
// cells gives each value of a row the CSS class of its column, such as col-health.
const cells = (role, values) =>
  values.map((value, i) => h(`div.col-${columns[i].split(" ")[0].toLowerCase()}`, { role }, value));

const row = memoize((cluster) =>
  h(
    `div.row.${cluster.health}`,
    { role: "row" },
    cells("cell", [
      healthBadge(cluster.health),
      h("a.name", { href: clusterUrl(cluster.name) }, cluster.name),
      cluster.version || noValue(),
      labelLinks(cluster.labels),
      formatNumber(cluster.objects),
      mirrorDelay(cluster),
      lastCommit(cluster),
    ]),
    cluster.finding &&
      h(
        "div.col-why",
        { role: "cell" },
        h("strong", cluster.finding.reason),
        cluster.finding.since && [" for ", liveAge(cluster.finding.since, "")],
        ": ",
        cluster.finding.cause,
      ),
  ),
);

const tile = memoize((cluster) =>
  h(`a.tile.${cluster.health}`, {
    href: clusterUrl(cluster.name),
    title: `${cluster.name}: ${cluster.health}`,
    tabindex: -1,
  }),
);

// headline returns the fleet's overall health, and the sentence that states it.
function headline({ clusters, byHealth: { Failing = 0, Warning = 0, Healthy = 0 } }) {
  const subject = (n) =>
    clusters === 1
      ? "The cluster is"
      : `${formatNumber(n)} of ${formatNumber(clusters)} clusters ${n === 1 ? "is" : "are"}`;
  if (Failing) return ["Failing", `${subject(Failing)} not being recorded`];
  if (Warning) return ["Warning", `${subject(Warning)} in need of attention`];
  if (Healthy < clusters)
    return ["Progressing", Healthy ? `${subject(Healthy)} recorded` : "No cluster is recorded yet"];
  return [
    "Healthy",
    clusters === 1 ? "The cluster is recorded" : `All ${formatNumber(clusters)} clusters are recorded`,
  ];
}

function summary(totals, filter) {
  const [health, words] = headline(totals);
  // Each state's total is a link that turns the filter for that state on or off.
  const stateTotal = (name) => {
    const n = totals.byHealth[name] ?? 0;
    const alwaysShown = ["Failing", "Warning", "Healthy"].includes(name);
    if (n === 0 && name !== filter.health && !alwaysShown) return null;
    return h(
      `a.total.${n ? name : "zero"}`,
      {
        href: buildUrl([], { ...filter, health: filter.health === name ? "" : name }),
        "aria-current": filter.health === name && "true",
      },
      h("b", formatNumber(n)),
      h("span", healthIcon(name), name),
    );
  };
  const total = (name, n) => h("div.total", h("b", formatNumber(n)), h("span", name));
  return [
    h(`h1.verdict.${health}`, healthIcon(health), words),
    h(
      "div.totals",
      states.map(stateTotal),
      total("Targets", totals.targets),
      total("Objects", totals.objects),
      total("Pending changes", totals.pending),
      totals.openPullRequests > 0 && total("Open pull requests", totals.openPullRequests),
    ),
  ];
}

// groupByLabel groups clusters by the value of a label, with the worst group first. Without a key, there is one
// unnamed group. The clusters must be sorted with the worst first.
function groupByLabel(clusters, key) {
  const groupName = (cluster) => {
    if (!key) return "";
    return Object.hasOwn(cluster.labels ?? {}, key) ? `${key}=${cluster.labels[key]}` : `Without ${key}`;
  };
  const groups = [...Map.groupBy(clusters, groupName)];
  return groups.sort(([a, [worstOfA]], [b, [worstOfB]]) => byHealth(worstOfA, worstOfB) || byName(a, b));
}

function groupHeader(name, clusters) {
  const counts = Map.groupBy(clusters, (cluster) => cluster.health);
  return h(
    "div.group",
    { role: "row" },
    h(
      "div",
      { role: "rowheader" },
      h("strong", name),
      [...counts].map(([health, { length }]) => h("span", healthIcon(health), `${formatNumber(length)} ${health}`)),
    ),
  );
}

export function fleetView(signal) {
  const filter = queryParams("q", "health", "group");
  const summaryArea = h("div.stack", h("p.loading", "Loading…"));
  const map = h("div.map", { "aria-hidden": "true" });
  const matchCount = h("span.faint", { role: "status" });
  const head = h("div.row.head", { role: "row" }, cells("columnheader", columns));
  const table = h("div.card.table", { role: "table", "aria-label": "Clusters" });
  const results = h("div.stack");
  const grouping = h("select", { name: "group" });
  const oninput = ({ target }) => {
    filter[target.name] = target.value;
    history.replaceState(null, "", buildUrl([], filter));
    render();
  };
  const tools = h(
    "div.filters",
    { role: "search", oninput, hidden: true },
    input("Search", "q", filter, { type: "search", placeholder: "Name, version, reason or env=prod" }),
    field("Group by", grouping),
    matchCount,
  );

  // updateGroupOptions offers every label key under "Group by". It leaves the options alone if the keys are unchanged.
  function updateGroupOptions(all) {
    const keys = [
      "",
      ...new Set([filter.group, ...all.flatMap((cluster) => Object.keys(cluster.labels ?? {}))].filter(Boolean).sort()),
    ];
    if (keys.join() === [...grouping.options].map((option) => option.value).join() && grouping.length) return;
    setChildren(
      grouping,
      keys.map((key) => new Option(key || "Nothing", key, false, key === filter.group)),
    );
  }

  function render() {
    const all = [...fleet.clusters.values()];
    const words = filter.q.split(/[\s,]+/).filter(Boolean);
    tools.hidden = all.length === 0;
    if (all.length === 0) {
      setChildren(results);
      return setChildren(
        summaryArea,
        emptyState(
          "There are no clusters that you can see",
          "Register one with ",
          h("code", "tideway join NAME --spoke-kubeconfig FILE"),
          ". If there are some, ask for the role ",
          h("code", "tideway-view"),
          " in the namespace of your GitTargets.",
        ),
      );
    }
    const clusters = all
      .filter(
        (cluster) =>
          (!filter.health || cluster.health === filter.health) && words.every((word) => matches(cluster, word)),
      )
      .sort((a, b) => byHealth(a, b) || byName(a.name, b.name));
    const grouped = groupByLabel(clusters, filter.group);
    updateGroupOptions(all);
    matchCount.textContent =
      clusters.length < all.length
        ? `${formatNumber(clusters.length)} of ${formatCount(all.length, "cluster")}`
        : formatCount(all.length, "cluster");
    setChildren(summaryArea, summary(fleet.totals, filter));
    setChildren(
      map,
      all.length >= minClustersForMap && grouped.map(([name, members]) => [name && h("span", name), members.map(tile)]),
    );
    setChildren(
      table,
      head,
      grouped.map(([name, members]) => [name && groupHeader(name, members), members.map(row)]),
    );
    setChildren(
      results,
      clusters.length ? [map, table] : emptyState("No cluster matches", h("a", { href: "/" }, "Show all clusters")),
    );
  }

  onUpdate(signal, render);
  if (fleet.totals) render();
  return [summaryArea, tools, results];
}
