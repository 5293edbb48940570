// The views of two clusters side by side, and of one object across the fleet.
import { address, clusterPage, parameters } from "./address.js";
import { get } from "./api.js";
import { listing, sideBySide, unified } from "./diff.js";
import { h } from "./dom.js";
import { acrossFleet, objectTitle } from "./feed.js";
import { count, number } from "./format.js";
import {
  clusterNames,
  empty,
  filters,
  following,
  heading,
  input,
  mark,
  notice,
  paged,
  panel,
  section,
  tabs,
  warnings,
} from "./parts.js";

// A list of clusters shows this many, and folds the rest away.
const listed = 24;

function top(current) {
  const choices = [
    ["Two clusters", "/compare"],
    ["One object", "/compare/object"],
  ];
  return heading(
    [],
    "Compare",
    tabs(
      "What to compare",
      choices.map(([name, href]) => [name, href, href === current]),
    ),
  );
}

// comparisonPanel loads and shows a comparison. A refresh replaces the result only if the first page has changed,
// so that the diffs and further pages that the user has opened stay.
function live(signal, route, query, concerns, render) {
  let shownJson;
  let shown;
  const load = (token) => get(["compare", route], { ...query, continue: token }, signal);
  return following(
    signal,
    concerns,
    panel(signal, async () => {
      const page = await load();
      const json = JSON.stringify(page);
      if (json !== shownJson) {
        shown = h("div.stack", warnings(page.warnings), render(page, load));
        shownJson = json;
      }
      return shown;
    }),
  );
}

// compareClustersView shows every object that differs between the mirrors of two clusters.
export function clustersView(signal) {
  const query = parameters("left", "right", "namespace", "kind");
  const { left, right } = query;
  const states = { Differs: "Differs", OnlyLeft: `Only on ${left}`, OnlyRight: `Only on ${right}` };
  const total = (name, n) => h("div.total", h("b", number(n)), h("span", name));
  const difference = (d) =>
    h(
      "details.card.difference",
      { open: d.state === "Differs" },
      h("summary", h(`span.operation.${d.state}`, states[d.state]), objectTitle(d)),
      sideBySide(d.diff, [left, right]),
      h("p.links", acrossFleet(d)),
    );
  const render = (page, load) => [
    h(
      "div.totals",
      total("Differ", page.differs),
      total(states.OnlyLeft, page.onlyLeft),
      total(states.OnlyRight, page.onlyRight),
      total("The same", page.same),
      page.hidden > 0 && total("Same keys, values hidden", page.hidden),
    ),
    page.items.length
      ? paged(page, ({ items }) => items.map(difference), load)
      : page.same + page.hidden
        ? empty("No differences", `What is mirrored of ${left} and ${right} is the same.`)
        : empty("Nothing to compare", "Neither mirror has an object of that kind in that namespace."),
  ];
  return [
    top("/compare"),
    filters(
      ["compare"],
      "Compare",
      input("This cluster", "left", query, { list: "clusters", required: true }),
      input("With this one", "right", query, { list: "clusters", required: true }),
      input("Namespace", "namespace", query, { placeholder: "All" }),
      input("Kind", "kind", query, { placeholder: "All" }),
    ),
    clusterNames(signal),
    left && right
      ? live(signal, "clusters", query, (names) => names.has(left) || names.has(right), render)
      : empty("Choose two clusters", "You get every object on which their mirrors differ, side by side."),
  ];
}

function clusterList(names) {
  const links = (some) =>
    h(
      "p.names",
      some.map((name) => h("a.label", { href: clusterPage(name) }, name)),
    );
  return [
    links(names.slice(0, listed)),
    names.length > listed &&
      h("details", h("summary", `${number(names.length - listed)} more`), links(names.slice(listed))),
  ];
}

// compareObjectView groups the clusters by their variant of one object, and compares each variant with the most common.
export function objectView(signal) {
  const query = parameters("kind", "namespace", "name", "labelSelector");
  function render(page, load) {
    if (!page.object)
      return empty(
        "No mirror has this object",
        "Check its kind and its name. An object in a namespace needs that too.",
      );
    const [common, ...others] = page.items;
    const alone = page.variantCount === 1;
    const leads = alone || common.clusters.length > others[0].clusters.length;
    const health = alone && !page.missing.length ? "Healthy" : "Warning";
    const odd = (v) =>
      section(
        [mark("Warning"), `Different on ${count(v.clusters.length, "cluster")}`],
        h(
          "a",
          {
            href: address(["compare"], {
              left: common.clusters[0],
              right: v.clusters[0],
              namespace: query.namespace,
              kind: query.kind,
            }),
          },
          "Side by side",
        ),
        clusterList(v.clusters),
        unified(v.diff),
      );
    // share is one segment of the bar that shows how the clusters divide among the variants.
    const share = (name, clusters) =>
      h(`i.${name}`, { style: { flexGrow: clusters.length }, title: count(clusters.length, "cluster") });
    return [
      h(
        `h2.verdict.${health}`,
        mark(health),
        h(
          "span",
          objectTitle(page.object),
          alone ? " is the same wherever it is" : ` has ${number(page.variantCount)} versions`,
        ),
      ),
      h(
        "div.shares",
        { "aria-hidden": "true" },
        share("Healthy", common.clusters),
        others.map((v) => share("Warning", v.clusters)),
        page.missing.length > 0 && share("Unmirrored", page.missing),
      ),
      page.hidden && notice("Suspended", "only its keys and labels are compared, since its values are never shown"),
      paged(page, ({ items }) => items.filter((v) => v !== common).map(odd), load),
      page.missing.length > 0 &&
        section(
          [mark("Unmirrored"), `Not in the mirror of ${count(page.missing.length, "cluster")}`],
          null,
          clusterList(page.missing),
        ),
      section(
        [
          mark(leads ? "Healthy" : "Warning"),
          `${leads ? "The usual one" : "What those are compared with"}, on ${count(common.clusters.length, "cluster")}`,
        ],
        null,
        clusterList(common.clusters),
        listing(common.manifest),
      ),
    ];
  }
  return [
    top("/compare/object"),
    filters(
      ["compare", "object"],
      "Compare",
      input("Kind", "kind", query, { required: true, placeholder: "Deployment" }),
      input("Namespace", "namespace", query),
      input("Name", "name", query, { required: true }),
      input("On the clusters", "labelSelector", query, { placeholder: "All, or env=prod" }),
    ),
    // This comparison reads every cluster's folder, which is too costly to repeat at each change in the fleet.
    query.kind && query.name
      ? live(signal, "object", query, () => false, render)
      : empty("Name an object", "The clusters are grouped by what they have of it, so the odd one out stands out."),
  ];
}
