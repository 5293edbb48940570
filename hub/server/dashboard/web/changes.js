// The views of the change feed and of one commit.
import { buildUrl, clusterUrl, commitPath, queryParams, targetUrl } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { changeBody, changeTime, changeTitle, feed, hostLink, originLabel } from "./feed.js";
import { formatCount, formatTime } from "./format.js";
import {
  clusterDatalist,
  factList,
  field,
  filterForm,
  heading,
  input,
  loadingPanel,
  section,
  withShowMore,
} from "./parts.js";

const actors = ["manual", "delivered", "controller", "unknown"];

function actorField(chosen) {
  const options = actors.map((actor) => h("option", { value: actor }, actor));
  const select = h("select", { name: "actor" }, new Option("All", ""), options);
  select.value = chosen;
  return field("Actor", select);
}

export function changesView(signal) {
  const query = queryParams("cluster", "target", "namespace", "kind", "name", "author", "actor", "since", "until");
  return [
    heading([], "Changes"),
    filterForm(
      ["changes"],
      "Filter",
      input("Cluster", "cluster", query, { list: "clusters", placeholder: "All" }),
      query.target && input("Target", "target", query),
      input("Namespace", "namespace", query),
      input("Kind", "kind", query),
      input("Name", "name", query),
      input("Author", "author", query),
      actorField(query.actor),
      input("Since", "since", query, { placeholder: "1h, 2d or a date" }),
      input("Until", "until", query, { placeholder: "Now" }),
    ),
    clusterDatalist(signal),
    h(
      "div.card",
      feed(signal, query, (names) => !query.cluster || names.has(query.cluster)),
    ),
  ];
}

export function commitView(signal, namespace, name, commit) {
  const filter = queryParams("namespace", "kind", "name");
  const path = commitPath(`${namespace}/${name}`, commit);
  const load = (token) => get(path, { ...filter, continue: token }, signal);
  return loadingPanel(signal, async () => {
    const entry = await load();
    const changeSection = (change) =>
      section(changeTitle(change), h("span.faint", changeTime(change)), changeBody(entry, change));
    return [
      heading(
        [
          ["Changes", "/changes"],
          [entry.cluster, buildUrl(["changes"], { cluster: entry.cluster })],
        ],
        `Commit ${entry.commit.slice(0, 7)}`,
        hostLink(entry),
      ),
      h(
        "div.card",
        h("p.message", entry.message),
        factList([
          ["Author", entry.by],
          ["Actor", entry.actor],
          ["Origin", originLabel(entry)],
          ["User", entry.user],
          ["Acted for by", entry.impersonator],
          ["Through", entry.fieldManagers?.join(", ")],
          ["Committed", formatTime(entry.time)],
          ["Cluster", h("a", { href: clusterUrl(entry.cluster) }, entry.cluster)],
          ["Target", h("a", { href: targetUrl(entry.target) }, entry.target)],
          [
            "Changes",
            [
              formatCount(entry.changeCount, "object"),
              Object.values(filter).some(Boolean) && [" ", h("a", { href: buildUrl(path) }, "(drop the filter)")],
            ],
          ],
        ]),
      ),
      withShowMore(entry, ({ changes }) => changes.map(changeSection), load),
    ];
  });
}
