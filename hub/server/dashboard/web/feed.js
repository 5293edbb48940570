// The list of who has changed what.
import { address, clusterPage, commitPath, refFilter } from "./address.js";
import { get } from "./api.js";
import { unified } from "./diff.js";
import { arrange, h } from "./dom.js";
import { age, count, moment, objectName } from "./format.js";
import { empty, following, paged, panel, warnings } from "./parts.js";

const operations = { CREATE: "Created", UPDATE: "Updated", DELETE: "Deleted" };
const origins = { snapshot: "snapshot", coalesced: "merged changes" };

export const objectTitle = (ref) => h("span.object", h("span.faint", ref.kind), " ", h("strong", objectName(ref)));
export const changeTitle = (change) => [
  h(`span.operation.${change.operation}`, operations[change.operation]),
  objectTitle(change),
];
export const hostLink = (entry) =>
  /^https?:\/\//.test(entry.url) &&
  h("a", { href: entry.url, rel: "noreferrer", target: "_blank" }, "On the Git host ↗");
export const acrossFleet = (ref) =>
  h("a", { href: address(["compare", "object"], refFilter(ref)) }, "Across the fleet");

export function changeBody(entry, change) {
  return [
    change.diff
      ? unified(change.diff)
      : h("p.faint", change.hidden ? "Its values have changed, and its keys have not." : "Only its form has changed."),
    h(
      "p.links",
      change.hidden && h("span.faint", "Values are never shown."),
      h(
        "a",
        { href: address(["changes"], { cluster: entry.cluster, ...refFilter(change) }) },
        "History of this object",
      ),
      acrossFleet(change),
    ),
  ];
}

// A diff is loaded when it is first opened.
function changeItem(signal, entry, change) {
  const ontoggle = ({ target: details }) =>
    details.children.length === 1 &&
    details.append(
      panel(signal, async () => {
        const { changes } = await get(commitPath(entry.target, entry.commit), refFilter(change), signal);
        return changeBody(
          entry,
          changes.find((c) => c.kind === change.kind && c.group === change.group && c.namespace === change.namespace),
        );
      }),
    );
  return h("details.change", { ontoggle }, h("summary", changeTitle(change)));
}

function entryItem(signal, entry, query, brief) {
  const { namespace, kind, name } = query,
    page = address(commitPath(entry.target, entry.commit), { namespace, kind, name });
  const listed = entry.changes.slice(0, brief ? 2 : 6),
    rest = entry.changeCount - listed.length;
  return h(
    "article.entry",
    h("div.when", age(entry.time), !brief && h("span.faint", moment(entry.time))),
    h(
      "div.who",
      h(
        "a",
        { href: address(["changes"], { author: entry.user || entry.author }), title: entry.email },
        entry.user || entry.author,
      ),
      !brief && h("span", h("span.faint", "on "), h("a", { href: clusterPage(entry.cluster) }, entry.cluster)),
      (!entry.origin || origins[entry.origin]) &&
        h("span.label", entry.origin ? origins[entry.origin] : "edited in Git"),
    ),
    h(
      "div.what",
      listed.map((change) => changeItem(signal, entry, change)),
      rest > 0 && h("a.rest", { href: page }, `and ${count(rest, "more object")}`),
    ),
    h(
      "div.where",
      h("a.sha", { href: page, title: entry.message }, entry.commit.slice(0, 7)),
      !brief && hostLink(entry),
    ),
  );
}

export function feed(signal, query, concerns, { brief = false } = {}) {
  const load = (token) => get(["changes"], { ...query, continue: token }, signal);
  // An entry keeps its element, and so an open diff, when newer ones come.
  let items = new Map(),
    earlier;
  const render = (page) =>
    page.items.map((entry) => {
      const key = `${entry.commit} ${entry.target}`;
      return items.get(key) ?? items.set(key, entryItem(signal, entry, query, brief)).get(key);
    });
  const loadEarlier = (token) => ((earlier = true), load(token));
  const list = h("div.feed");
  return following(
    signal,
    concerns,
    panel(signal, async () => {
      const page = await load(),
        newest = render(page);
      if (earlier && newest.some((item) => list.contains(item))) {
        list.prepend(...newest.filter((item) => !list.contains(item)));
      } else {
        items = new Map([...items].filter(([, item]) => newest.includes(item)));
        arrange(list, brief ? newest : paged(page, render, loadEarlier));
      }
      return [
        warnings(page.warnings),
        list.children.length
          ? list
          : empty("No changes", "Nothing in Git matches. Changes appear here as soon as they are pushed."),
      ];
    }),
  );
}
