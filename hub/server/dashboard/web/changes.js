// The views of the change feed and of one commit.
import { address, clusterPage, commitPath, parameters, targetPage } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { changeBody, changeTitle, feed, hostLink } from "./feed.js";
import { count, moment } from "./format.js";
import { clusterNames, facts, filters, heading, input, paged, panel, section } from "./parts.js";

export function changesView(signal) {
  const query = parameters("cluster", "target", "namespace", "kind", "name", "author", "since", "until");
  return [
    heading([], "Changes"),
    filters(
      ["changes"],
      "Filter",
      input("Cluster", "cluster", query, { list: "clusters", placeholder: "All" }),
      query.target && input("Target", "target", query),
      input("Namespace", "namespace", query),
      input("Kind", "kind", query),
      input("Name", "name", query),
      input("Author", "author", query),
      input("Since", "since", query, { placeholder: "1h, 2d or a date" }),
      input("Until", "until", query, { placeholder: "Now" }),
    ),
    clusterNames(signal),
    h(
      "div.card",
      feed(signal, query, (names) => !query.cluster || names.has(query.cluster)),
    ),
  ];
}

export function commitView(signal, namespace, name, commit) {
  const filter = parameters("namespace", "kind", "name");
  const path = commitPath(`${namespace}/${name}`, commit);
  const load = (token) => get(path, { ...filter, continue: token }, signal);
  return panel(signal, async () => {
    const entry = await load();
    return [
      heading(
        [
          ["Changes", "/changes"],
          [entry.cluster, address(["changes"], { cluster: entry.cluster })],
        ],
        `Commit ${entry.commit.slice(0, 7)}`,
        hostLink(entry),
      ),
      h(
        "div.card",
        h("p.message", entry.message),
        facts([
          ["Author", entry.author],
          ["User", entry.user],
          ["Acted for by", entry.impersonator],
          ["Through", entry.fieldManagers?.join(", ")],
          ["Committed", moment(entry.time)],
          ["Cluster", h("a", { href: clusterPage(entry.cluster) }, entry.cluster)],
          ["Target", h("a", { href: targetPage(entry.target) }, entry.target)],
          [
            "Changes",
            [
              count(entry.changeCount, "object"),
              Object.values(filter).some(Boolean) && [" ", h("a", { href: address(path) }, "(drop the filter)")],
            ],
          ],
        ]),
      ),
      paged(
        entry,
        ({ changes }) => changes.map((change) => section(changeTitle(change), null, changeBody(entry, change))),
        load,
      ),
    ];
  });
}
