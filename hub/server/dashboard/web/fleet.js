import { address, clusterPage, parameters } from "./address.js";
import { arrange, h, remembered } from "./dom.js";
import { age, count, number } from "./format.js";
import { fleet, onUpdate } from "./live.js";
import { badge, delay, empty, field, input, labels, lastCommit, mark, none } from "./parts.js";

const states = ["Failing", "Warning", "Progressing", "Unmirrored", "Suspended", "Healthy"];
// From this many clusters on, a map shows them all on one screen.
const mapFrom = 25;

const byName = new Intl.Collator("en", { numeric: true }).compare;
const byHealth = (a, b) => states.indexOf(a.health) - states.indexOf(b.health);

// A word with = or != is about a label. Any other is looked for in the name, the version, the state and the labels.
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
  const state = (name, n = totals.byHealth[name] ?? 0) =>
    (n > 0 || name === filter.health || ["Failing", "Warning", "Healthy"].includes(name)) &&
    h(
      `a.total.${n ? name : "zero"}`,
      {
        href: address([], { ...filter, health: filter.health === name ? "" : name }),
        "aria-current": filter.health === name && "true",
      },
      h("b", number(n)),
      h("span", mark(name), name),
    );
  const total = (name, n) => h("div.total", h("b", number(n)), h("span", name));
  return [
    h(`h1.verdict.${health}`, mark(health), words),
    h(
      "div.totals",
      states.map((name) => state(name)),
      total("Targets", totals.targets),
      total("Objects", totals.objects),
      total("Pending changes", totals.pending),
    ),
  ];
}

// groups returns the clusters by the value of a label, with the worst group first.
function groups(clusters, key) {
  const all = Map.groupBy(clusters, (c) =>
    !key ? "" : Object.hasOwn(c.labels ?? {}, key) ? `${key}=${c.labels[key]}` : `Without ${key}`,
  );
  return [...all].sort(([a, [worstOfA]], [b, [worstOfB]]) => byHealth(worstOfA, worstOfB) || byName(a, b));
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
  const top = h("div.stack", h("p.loading", "Loading…")),
    map = h("div.map", { "aria-hidden": "true" }),
    shown = h("span.faint", { role: "status" });
  const head = h("div.row.head", { role: "row" }, cells("columnheader", columns));
  const table = h("div.card.table", { role: "table", "aria-label": "Clusters" }),
    rest = h("div.stack");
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
    const all = [...fleet.clusters.values()],
      words = filter.q.split(/[\s,]+/).filter(Boolean);
    if ((tools.hidden = all.length === 0)) {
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
    const grouped = groups(clusters, filter.group);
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
