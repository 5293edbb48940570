// The view of the whole fleet: a summary, a map of tiles and a table of clusters, all fed by the event stream.
import { address, clusterPage, parameters } from "./address.js";
import { arrange, h, remembered } from "./dom.js";
import { age, count, number } from "./format.js";
import { fleet, onUpdate } from "./live.js";
import { badge, delay, empty, field, input, labels, lastCommit, mark, none } from "./parts.js";

// The health states, with the worst first.
const states = ["Failing", "Warning", "Progressing", "Unmirrored", "Suspended", "Healthy"];
// A fleet with at least this many clusters also gets a map, which shows all clusters on one screen.
const mapFrom = 25;

const byName = new Intl.Collator("en", { numeric: true }).compare;
const byHealth = (a, b) => states.indexOf(a.health) - states.indexOf(b.health);

// matches reports whether a cluster matches one word of a search. A word with = or != tests a label. Any other word
// must occur in the cluster's name, version, health, reason or labels. The Go package overview has the same rules.
function matches(cluster, word) {
  const [, key, not, value] = word.match(/^([^!=]+)(!?)=(.+)$/) ?? [];
  if (key) return (cluster.labels?.[key] === value) !== Boolean(not);
  return searchText(cluster).includes(word.toLowerCase());
}

const searchText = remembered((c) =>
  [c.name, c.version, c.health, c.finding?.reason, ...Object.entries(c.labels ?? {}).map((pair) => pair.join("="))]
    .join(" ")
    .toLowerCase(),
);

const columns = ["Health", "Cluster", "Version", "Labels", "Objects", "Delay", "Last commit"];
// cells gives each value of a row the CSS class of its column, such as col-health.
const cells = (role, values) =>
  values.map((value, i) => h(`div.col-${columns[i].split(" ")[0].toLowerCase()}`, { role }, value));

const row = remembered((c) =>
  h(
    `div.row.${c.health}`,
    { role: "row" },
    cells("cell", [
      badge(c.health),
      h("a.name", { href: clusterPage(c.name) }, c.name),
      c.version || none(),
      labels(c.labels),
      number(c.objects),
      delay(c),
      lastCommit(c),
    ]),
    c.finding &&
      h(
        "div.col-why",
        { role: "cell" },
        h("strong", c.finding.reason),
        c.finding.since && [" for ", age(c.finding.since, "")],
        ": ",
        c.finding.cause,
      ),
  ),
);

const tile = remembered((c) =>
  h(`a.tile.${c.health}`, { href: clusterPage(c.name), title: `${c.name}: ${c.health}`, tabindex: -1 }),
);

// headline returns the fleet's overall health, and the sentence that states it.
function verdict({ clusters, byHealth: { Failing = 0, Warning = 0, Healthy = 0 } }) {
  const some = (n) =>
    clusters === 1 ? "The cluster is" : `${number(n)} of ${number(clusters)} clusters ${n === 1 ? "is" : "are"}`;
  if (Failing) return ["Failing", `${some(Failing)} not being recorded`];
  if (Warning) return ["Warning", `${some(Warning)} in need of attention`];
  if (Healthy < clusters) return ["Progressing", Healthy ? `${some(Healthy)} recorded` : "No cluster is recorded yet"];
  return ["Healthy", clusters === 1 ? "The cluster is recorded" : `All ${number(clusters)} clusters are recorded`];
}

function summary(totals, filter) {
  const [health, words] = verdict(totals);
  // Each state's total is a link that turns the filter for that state on or off.
  const stateTotal = (name) => {
    const n = totals.byHealth[name] ?? 0;
    const alwaysShown = ["Failing", "Warning", "Healthy"].includes(name);
    if (n === 0 && name !== filter.health && !alwaysShown) return null;
    return h(
      `a.total.${n ? name : "zero"}`,
      {
        href: address([], { ...filter, health: filter.health === name ? "" : name }),
        "aria-current": filter.health === name && "true",
      },
      h("b", number(n)),
      h("span", mark(name), name),
    );
  };
  const total = (name, n) => h("div.total", h("b", number(n)), h("span", name));
  return [
    h(`h1.verdict.${health}`, mark(health), words),
    h(
      "div.totals",
      states.map(stateTotal),
      total("Targets", totals.targets),
      total("Objects", totals.objects),
      total("Pending changes", totals.pending),
    ),
  ];
}

// groupByLabel groups clusters by the value of a label, with the worst group first. Without a key, there is one unnamed group.
// The clusters must be sorted with the worst first.
function groupByLabel(clusters, key) {
  const groupName = (c) => {
    if (!key) return "";
    return Object.hasOwn(c.labels ?? {}, key) ? `${key}=${c.labels[key]}` : `Without ${key}`;
  };
  const groups = [...Map.groupBy(clusters, groupName)];
  return groups.sort(([a, [worstOfA]], [b, [worstOfB]]) => byHealth(worstOfA, worstOfB) || byName(a, b));
}

function groupHeader(name, clusters) {
  const counts = Map.groupBy(clusters, (c) => c.health);
  return h(
    "div.group",
    { role: "row" },
    h(
      "div",
      { role: "rowheader" },
      h("strong", name),
      [...counts].map(([health, { length }]) => h("span", mark(health), `${number(length)} ${health}`)),
    ),
  );
}

export function fleetView(signal) {
  const filter = parameters("q", "health", "group");
  const top = h("div.stack", h("p.loading", "Loading…"));
  const map = h("div.map", { "aria-hidden": "true" });
  const shown = h("span.faint", { role: "status" });
  const head = h("div.row.head", { role: "row" }, cells("columnheader", columns));
  const table = h("div.card.table", { role: "table", "aria-label": "Clusters" });
  const rest = h("div.stack");
  const grouping = h("select", { name: "group" });
  const oninput = ({ target }) => {
    filter[target.name] = target.value;
    history.replaceState(null, "", address([], filter));
    render();
  };
  const tools = h(
    "div.filters",
    { role: "search", oninput, hidden: true },
    input("Search", "q", filter, { type: "search", placeholder: "Name, version, reason or env=prod" }),
    field("Group by", grouping),
    shown,
  );

  // updateGroupOptions offers every label key under "Group by". It leaves the options alone if the keys are unchanged.
  function offerLabels(all) {
    const keys = [
      "",
      ...new Set([filter.group, ...all.flatMap((c) => Object.keys(c.labels ?? {}))].filter(Boolean).sort()),
    ];
    if (keys.join() === [...grouping.options].map((option) => option.value).join() && grouping.length) return;
    arrange(
      grouping,
      keys.map((key) => new Option(key || "Nothing", key, false, key === filter.group)),
    );
  }

  function render() {
    const all = [...fleet.clusters.values()];
    const words = filter.q.split(/[\s,]+/).filter(Boolean);
    tools.hidden = all.length === 0;
    if (all.length === 0) {
      arrange(rest);
      return arrange(
        top,
        empty(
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
      .filter((c) => (!filter.health || c.health === filter.health) && words.every((word) => matches(c, word)))
      .sort((a, b) => byHealth(a, b) || byName(a.name, b.name));
    const grouped = groupByLabel(clusters, filter.group);
    offerLabels(all);
    shown.textContent =
      clusters.length < all.length
        ? `${number(clusters.length)} of ${count(all.length, "cluster")}`
        : count(all.length, "cluster");
    arrange(top, summary(fleet.totals, filter));
    arrange(
      map,
      all.length >= mapFrom && grouped.map(([name, members]) => [name && h("span", name), members.map(tile)]),
    );
    arrange(
      table,
      head,
      grouped.map(([name, members]) => [name && groupHeader(name, members), members.map(row)]),
    );
    arrange(
      rest,
      clusters.length ? [map, table] : empty("No cluster matches", h("a", { href: "/" }, "Show all clusters")),
    );
  }

  onUpdate(signal, render);
  if (fleet.totals) render();
  return [top, tools, rest];
}
