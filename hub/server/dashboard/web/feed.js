// The change feed: the commits in the mirrors, with who has changed which objects.
import { buildUrl, clusterUrl, commitPath, objectFilter } from "./address.js";
import { get } from "./api.js";
import { unifiedDiff } from "./diff.js";
import { h, setChildren } from "./dom.js";
import { formatCount, formatTime, liveAge, objectName } from "./format.js";
import { emptyState, indexedPanel, loadingPanel, refreshOnChange, warningNotices, withShowMore } from "./parts.js";

const operations = { CREATE: "Created", UPDATE: "Updated", DELETE: "Deleted" };
// The origins of a commit that get a label, with their meanings. A commit without an origin was not made by the hub.
const originMeanings = {
  snapshot: "Found by comparing the cluster with the folder. The steps in between are not known.",
  coalesced: "Several commit windows were combined. The states in between were left out.",
  sampled: "A controller keeps rewriting these objects. The states in between were left out.",
};

// originLabel marks a commit that does not show each step of a change on the cluster.
export function originLabel({ origin }) {
  if (!origin) return h("span.label", "edited in Git");
  return Object.hasOwn(originMeanings, origin) && h("span.label", { title: originMeanings[origin] }, origin);
}

// changeTime says when a change was made, or between which times.
export const changeTime = ({ earliest, time }) =>
  earliest ? `between ${formatTime(earliest)} and ${formatTime(time)}` : formatTime(time);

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
  const hasOwnTime = change.earliest || change.time !== entry.changedAt;
  const time = hasOwnTime && h("span.faint", " ", changeTime(change));
  return h("details.change", { ontoggle }, h("summary", changeTitle(change), time));
}

// entryItem shows one commit of the feed.
function entryItem(signal, entry, query, brief) {
  const { namespace, kind, name } = query;
  const page = buildUrl(commitPath(entry.target, entry.commit), { namespace, kind, name });
  const listed = entry.changes.slice(0, brief ? 2 : 6);
  const author = entry.user || entry.by;
  const rest = entry.changeCount - listed.length;
  return h(
    "article.entry",
    h("div.when", liveAge(entry.changedAt), !brief && h("span.faint", formatTime(entry.changedAt))),
    h(
      "div.who",
      h("a", { href: buildUrl(["changes"], { author }), title: entry.user && entry.email }, author),
      !brief && h("span", h("span.faint", "on "), h("a", { href: clusterUrl(entry.cluster) }, entry.cluster)),
      h(
        "span.labels",
        h("a.label.actor", { href: buildUrl(["changes"], { actor: entry.actor }), title: "Actor" }, entry.actor),
        originLabel(entry),
      ),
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

const emptyFeed = (page) =>
  page.indexing
    ? emptyState("Not indexed yet", "The hub is still reading the history. Changes appear here as it finds them.")
    : emptyState("No changes", "Nothing in Git matches. Changes appear here as soon as they are pushed.");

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
  // A page covers its own span of time, so it has its own warnings about gaps.
  const notices = (page) => warningNotices([...page.warnings, ...(page.notes ?? [])]);
  const earlierNotices = h("div.stack", { hidden: true });
  const loadEarlier = async (token) => {
    hasEarlierPages = true;
    const page = await load(token);
    const shown = earlierNotices.parentElement?.textContent ?? "";
    earlierNotices.append(...notices(page).filter((notice) => !shown.includes(notice.textContent)));
    earlierNotices.hidden = earlierNotices.children.length === 0;
    return page;
  };
  const list = h("div.feed");
  return refreshOnChange(
    signal,
    isAffected,
    indexedPanel(signal, async (watchIndexing) => {
      const page = watchIndexing(await load());
      const newest = render(page);
      if (hasEarlierPages && newest.some((item) => list.contains(item))) {
        // The newest page overlaps the list, so adding its new entries leaves no gap and keeps the earlier pages.
        // A commit can come long after its changes, so a new entry need not belong at the top.
        newest.forEach((item, i) => {
          if (list.contains(item)) return;
          if (i === 0) list.prepend(item);
          else newest[i - 1].after(item);
        });
      } else {
        items = new Map([...items].filter(([, item]) => newest.includes(item)));
        setChildren(list, brief ? newest : withShowMore(page, render, loadEarlier));
      }
      return [notices(page), earlierNotices, list.children.length ? list : emptyFeed(page)];
    }),
  );
}
