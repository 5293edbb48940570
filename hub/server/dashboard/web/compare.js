// The views of two clusters side by side, and of one object across the fleet.
import { buildUrl, clusterUrl, queryParams } from "./address.js";
import { get } from "./api.js";
import { fileListing, sideBySide, unifiedDiff } from "./diff.js";
import { h } from "./dom.js";
import { acrossFleetLink, objectTitle } from "./feed.js";
import { formatCount, formatNumber } from "./format.js";
import {
  clusterDatalist,
  emptyState,
  filterForm,
  heading,
  healthIcon,
  input,
  loadingPanel,
  notice,
  refreshOnChange,
  section,
  tabs,
  warningNotices,
  withShowMore,
} from "./parts.js";

// A list of clusters shows this many, and folds the rest away.
const maxClusters = 24;

function compareHeading(current) {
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
function comparisonPanel(signal, route, query, isAffected, render) {
  let shownJson;
  let shown;
  const load = (token) => get(["compare", route], { ...query, continue: token }, signal);
  return refreshOnChange(
    signal,
    isAffected,
    loadingPanel(signal, async () => {
      const page = await load();
      const json = JSON.stringify(page);
      if (json !== shownJson) {
        shown = h("div.stack", warningNotices(page.warnings), render(page, load));
        shownJson = json;
      }
      return shown;
    }),
  );
}

// compareClustersView shows every object that differs between the mirrors of two clusters.
export function compareClustersView(signal) {
  const query = queryParams("left", "right", "namespace", "kind");
  const { left, right } = query;
  const states = { Differs: "Differs", OnlyLeft: `Only on ${left}`, OnlyRight: `Only on ${right}` };
  const total = (name, n) => h("div.total", h("b", formatNumber(n)), h("span", name));
  const difference = (item) =>
    h(
      "details.card.difference",
      { open: item.state === "Differs" },
      h("summary", h(`span.operation.${item.state}`, states[item.state]), objectTitle(item)),
      sideBySide(item.diff, [left, right]),
      h("p.links", acrossFleetLink(item)),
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
      ? withShowMore(page, ({ items }) => items.map(difference), load)
      : page.same + page.hidden
        ? emptyState("No differences", `What is mirrored of ${left} and ${right} is the same.`)
        : emptyState("Nothing to compare", "Neither mirror has an object of that kind in that namespace."),
  ];
  return [
    compareHeading("/compare"),
    filterForm(
      ["compare"],
      "Compare",
      input("This cluster", "left", query, { list: "clusters", required: true }),
      input("With this one", "right", query, { list: "clusters", required: true }),
      input("Namespace", "namespace", query, { placeholder: "All" }),
      input("Kind", "kind", query, { placeholder: "All" }),
    ),
    clusterDatalist(signal),
    left && right
      ? comparisonPanel(signal, "clusters", query, (names) => names.has(left) || names.has(right), render)
      : emptyState("Choose two clusters", "You get every object on which their mirrors differ, side by side."),
  ];
}

function clusterList(names) {
  const links = (some) =>
    h(
      "p.names",
      some.map((name) => h("a.label", { href: clusterUrl(name) }, name)),
    );
  return [
    links(names.slice(0, maxClusters)),
    names.length > maxClusters &&
      h("details", h("summary", `${formatNumber(names.length - maxClusters)} more`), links(names.slice(maxClusters))),
  ];
}

// compareObjectView groups the clusters by their variant of one object, and compares each variant with the most common.
export function compareObjectView(signal) {
  const query = queryParams("kind", "namespace", "name", "labelSelector");
  function render(page, load) {
    if (!page.object)
      return emptyState(
        "No mirror has this object",
        "Check its kind and its name. An object in a namespace needs that too.",
      );
    const [common, ...others] = page.items;
    const onlyOneVariant = page.variantCount === 1;
    const hasClearLeader = onlyOneVariant || common.clusters.length > others[0].clusters.length;
    const health = onlyOneVariant && !page.missing.length ? "Healthy" : "Warning";
    const variantSection = (variant) =>
      section(
        [healthIcon("Warning"), `Different on ${formatCount(variant.clusters.length, "cluster")}`],
        h(
          "a",
          {
            href: buildUrl(["compare"], {
              left: common.clusters[0],
              right: variant.clusters[0],
              namespace: query.namespace,
              kind: query.kind,
            }),
          },
          "Side by side",
        ),
        clusterList(variant.clusters),
        unifiedDiff(variant.diff),
      );
    // share is one segment of the bar that shows how the clusters divide among the variants.
    const share = (name, clusters) =>
      h(`i.${name}`, { style: { flexGrow: clusters.length }, title: formatCount(clusters.length, "cluster") });
    return [
      h(
        `h2.verdict.${health}`,
        healthIcon(health),
        h(
          "span",
          objectTitle(page.object),
          onlyOneVariant ? " is the same wherever it is" : ` has ${formatNumber(page.variantCount)} versions`,
        ),
      ),
      h(
        "div.shares",
        { "aria-hidden": "true" },
        share("Healthy", common.clusters),
        others.map((variant) => share("Warning", variant.clusters)),
        page.missing.length > 0 && share("Unmirrored", page.missing),
      ),
      page.hidden && notice("Suspended", "only its keys and labels are compared, since its values are never shown"),
      withShowMore(page, ({ items }) => items.filter((variant) => variant !== common).map(variantSection), load),
      page.missing.length > 0 &&
        section(
          [healthIcon("Unmirrored"), `Not in the mirror of ${formatCount(page.missing.length, "cluster")}`],
          null,
          clusterList(page.missing),
        ),
      section(
        [
          healthIcon(hasClearLeader ? "Healthy" : "Warning"),
          `${hasClearLeader ? "The usual one" : "What those are compared with"}, on ${formatCount(common.clusters.length, "cluster")}`,
        ],
        null,
        clusterList(common.clusters),
        fileListing(common.manifest),
      ),
    ];
  }
  return [
    compareHeading("/compare/object"),
    filterForm(
      ["compare", "object"],
      "Compare",
      input("Kind", "kind", query, { required: true, placeholder: "Deployment" }),
      input("Namespace", "namespace", query),
      input("Name", "name", query, { required: true }),
      input("On the clusters", "labelSelector", query, { placeholder: "All, or env=prod" }),
    ),
    // This comparison reads every cluster's folder, which is too costly to repeat at each change in the fleet.
    query.kind && query.name
      ? comparisonPanel(signal, "object", query, () => false, render)
      : emptyState(
          "Name an object",
          "The clusters are grouped by what they have of it, so the odd one out stands out.",
        ),
  ];
}
