// The change feed: the commits in the mirrors, with who has changed which objects.
import { buildUrl, clusterUrl, commitPath, objectFilter } from "./address.js";
import { get } from "./api.js";
import { unifiedDiff } from "./diff.js";
import { h, setChildren } from "./dom.js";
import { formatCount, formatTime, liveAge, objectName } from "./format.js";
import { emptyState, loadingPanel, refreshOnChange, warningNotices, withShowMore } from "./parts.js";

const operations = { CREATE: "Created", UPDATE: "Updated", DELETE: "Deleted" };
// The origins of a commit that get a label. A commit without an origin was not made by the hub.
const origins = { snapshot: "snapshot", coalesced: "merged changes" };

export const objectTitle = (ref) => h("span.object", h("span.faint", ref.kind), " ", h("strong", objectName(ref)));
export const changeTitle = (change) => [
  h(`span.operation.${change.operation}`, operations[change.operation]),
  objectTitle(change),
];
// hostLink links to a commit's page on the Git host, if the commit has an HTTP or HTTPS URL.
export const hostLink = (entry) =>
  /^https?:\/\//.test(entry.url) &&
  h("a", { href: entry.url, rel: "noreferrer", target: "_blank" }, "On the Git host ↗");
export const acrossFleetLink = (ref) =>
  h("a", { href: buildUrl(["compare", "object"], objectFilter(ref)) }, "Across the fleet");

// changeBody shows the diff of one changed object, with links to its history and to its comparison across the fleet.
export function changeBody(entry, change) {
  return [
    change.diff
      ? unifiedDiff(change.diff)
      : h("p.faint", change.hidden ? "Its values have changed, and its keys have not." : "Only its form has changed."),
    h(
      "p.links",
      change.hidden && h("span.faint", "Values are never shown."),
      h(
        "a",
        { href: buildUrl(["changes"], { cluster: entry.cluster, ...objectFilter(change) }) },
        "History of this object",
      ),
      acrossFleetLink(change),
    ),
  ];
}

// changeItem shows one changed object, folded. Its diff is loaded when the user first opens it.
function changeItem(signal, entry, change) {
  const loadBody = async () => {
    const { changes } = await get(commitPath(entry.target, entry.commit), objectFilter(change), signal);
    const isSameObject = (c) => c.kind === change.kind && c.group === change.group && c.namespace === change.namespace;
    return changeBody(entry, changes.find(isSameObject));
  };
  const ontoggle = ({ target: details }) => {
    const hasOnlySummary = details.children.length === 1;
    if (hasOnlySummary) details.append(loadingPanel(signal, loadBody));
  };
  return h("details.change", { ontoggle }, h("summary", changeTitle(change)));
}

// entryItem shows one commit of the feed.
function entryItem(signal, entry, query, brief) {
  const { namespace, kind, name } = query;
  const page = buildUrl(commitPath(entry.target, entry.commit), { namespace, kind, name });
  const listed = entry.changes.slice(0, brief ? 2 : 6);
  const rest = entry.changeCount - listed.length;
  return h(
    "article.entry",
    h("div.when", liveAge(entry.time), !brief && h("span.faint", formatTime(entry.time))),
    h(
      "div.who",
      h(
        "a",
        { href: buildUrl(["changes"], { author: entry.user || entry.author }), title: entry.email },
        entry.user || entry.author,
      ),
      !brief && h("span", h("span.faint", "on "), h("a", { href: clusterUrl(entry.cluster) }, entry.cluster)),
      (!entry.origin || origins[entry.origin]) &&
        h("span.label", entry.origin ? origins[entry.origin] : "edited in Git"),
    ),
    h(
      "div.what",
      listed.map((change) => changeItem(signal, entry, change)),
      rest > 0 && h("a.rest", { href: page }, `and ${formatCount(rest, "more object")}`),
    ),
    h(
      "div.where",
      h("a.sha", { href: page, title: entry.message }, entry.commit.slice(0, 7)),
      !brief && hostLink(entry),
    ),
  );
}

// feed shows the commits that match a query, and keeps the list up to date. A brief feed has fewer details and only
// one page.
export function feed(signal, query, isAffected, { brief = false } = {}) {
  const load = (token) => get(["changes"], { ...query, continue: token }, signal);
  // Each entry keeps its element across refreshes, so that an open diff stays open when newer entries arrive.
  let items = new Map();
  let hasEarlierPages = false;
  const render = (page) =>
    page.items.map((entry) => {
      const key = `${entry.commit} ${entry.target}`;
      if (!items.has(key)) items.set(key, entryItem(signal, entry, query, brief));
      return items.get(key);
    });
  const loadEarlier = (token) => {
    hasEarlierPages = true;
    return load(token);
  };
  const list = h("div.feed");
  return refreshOnChange(
    signal,
    isAffected,
    loadingPanel(signal, async () => {
      const page = await load();
      const newest = render(page);
      if (hasEarlierPages && newest.some((item) => list.contains(item))) {
        // The newest page overlaps the list, so adding its new entries leaves no gap and keeps the earlier pages.
        list.prepend(...newest.filter((item) => !list.contains(item)));
      } else {
        items = new Map([...items].filter(([, item]) => newest.includes(item)));
        setChildren(list, brief ? newest : withShowMore(page, render, loadEarlier));
      }
      return [
        warningNotices(page.warnings),
        list.children.length
          ? list
          : emptyState("No changes", "Nothing in Git matches. Changes appear here as soon as they are pushed."),
      ];
    }),
  );
}
