// The views of one cluster and of one target.
import { address, clusterPage, targetPage } from "./address.js";
import { get } from "./api.js";
import { activity } from "./chart.js";
import { h } from "./dom.js";
import { feed } from "./feed.js";
import { age, moment, number } from "./format.js";
import {
  badge,
  delay,
  empty,
  facts,
  finding,
  following,
  heading,
  labels,
  lastCommit,
  paged,
  panel,
  section,
  table,
} from "./parts.js";
import { releasesOn } from "./releases.js";

// mirrorSteps shows a target's four steps from the cluster to Git, and below them its findings.
// It leaves out a finding whose reason is among those that the page has already shown.
function path(target, told = []) {
  const step = (s) => h(`li.step.${s.health}`, h("div", h("strong", s.name), badge(s.health)), h("span", s.summary));
  const isNew = (f) => !told.some((other) => other.reason === f.reason);
  return [
    h("ol.path", { "aria-label": "From the cluster to Git" }, target.steps.map(step)),
    target.findings.filter(isNew).map(finding),
  ];
}

// Each entry has a field of a target that lists objects, the list's title, and what the list means.
const exceptions = [
  ["refused", "Refused", "These cannot be written to the folder."],
  ["skipped", "Skipped", "These are selected, and not written."],
  ["diverged", "Diverged", "These were edited in Git, and differ from the cluster."],
  ["held", "Held", "These are gone from the cluster. Their files stay until that is approved."],
];

// unmirroredObjects lists the objects in which a target's folder differs from its cluster.
function objects(target) {
  const lists = exceptions
    .filter(([key]) => target[key].count)
    .map(([key, title, meaning]) => {
      const { count, first } = target[key];
      return h(
        "div.objects",
        h("h3", `${title}: ${number(count)}`),
        h("p.faint", meaning),
        h(
          "ul",
          first.map((o) => h("li", h("code", o.name), o.cause && h("span.faint", " ", o.cause))),
          count > first.length && h("li.faint", `and ${number(count - first.length)} more`),
        ),
      );
    });
  return lists.length > 0 && h("div.columns", lists);
}

const progress = (p) => [
  ["Objects", number(p.objects)],
  ["Pending", number(p.pending)],
  ["Delay", delay(p)],
  ["Last commit", lastCommit(p)],
];

function conditions(all) {
  if (all.length === 0) return null;
  const rows = all.map((c) => [c.type, c.status, c.reason, age(c.lastTransitionTime), c.message]);
  return h(
    "details.card",
    { id: "conditions" },
    h("summary", "Conditions"),
    table(["Type", "Status", "Reason", "Since", "Message"], rows),
  );
}

// historySection shows the activity chart and the recent changes of a cluster or a target.
function history(signal, choice, concerns) {
  return h(
    "div.columns.history",
    activity(signal, choice, concerns),
    section(
      "Recent changes",
      h("a", { href: address(["changes"], choice) }, "All changes"),
      feed(signal, { ...choice, limit: 6 }, concerns, { brief: true }),
    ),
  );
}

export function clusterView(signal, name) {
  const concerns = (names) => names.has(name);
  const past = history(signal, { cluster: name }, concerns);
  const releases = releasesOn(signal, name);
  const targets = (token) => get(["targets"], { cluster: name, limit: 20, continue: token }, signal);
  return following(
    signal,
    concerns,
    panel(signal, async () => {
      const [c, page] = await Promise.all([get(["clusters", name], {}, signal), targets()]);
      const targetSection = (target) => {
        const key = `${target.namespace}/${target.name}`;
        return section(
          [h("span.faint", "GitTarget "), h("a", { href: targetPage(key) }, key)],
          badge(target.health),
          path(target, c.findings),
          objects(target),
        );
      };
      return [
        heading(
          [["Fleet", "/"]],
          c.name,
          badge(c.health),
          h("span.labels", labels(c.labels)),
          h("a.button", { href: address(["compare"], { left: name }) }, "Compare"),
        ),
        h(
          "div.card",
          facts([
            ["Version", c.version],
            ["Nodes ready", c.nodes && `${c.nodes.ready} of ${c.nodes.total}`],
            ...progress(c),
            ["Shard", c.shard],
            ["Credential ends", c.credentialExpiresAt && moment(c.credentialExpiresAt)],
          ]),
        ),
        c.findings.map(finding),
        paged(page, ({ items }) => items.map(targetSection), targets),
        releases,
        page.items.length
          ? past
          : empty(
              "No GitTarget that you can see mirrors this cluster",
              "Create one for it, or a FleetTarget that selects it.",
            ),
        conditions(c.conditions),
      ];
    }),
  );
}

export function targetView(signal, namespace, name) {
  // The target's cluster is known only after the first load. Until then, a change to any cluster causes a refresh.
  let cluster;
  const concerns = (names) => !cluster || names.has(cluster);
  const past = history(signal, { target: `${namespace}/${name}` }, concerns);
  const rule = (r) =>
    h(
      "li",
      badge(r.finding?.health ?? "Healthy"),
      h("span", `${r.kind} `, h("strong", r.name), r.finding && h("span.faint", " ", r.finding.cause)),
    );
  return following(
    signal,
    concerns,
    panel(signal, async () => {
      const t = await get(["targets", namespace, name], {}, signal);
      cluster = t.cluster;
      return [
        heading(
          [
            ["Fleet", "/"],
            [t.cluster, clusterPage(t.cluster)],
          ],
          `${namespace}/${name}`,
          badge(t.health),
        ),
        h("div.card", facts([...progress(t), ["Repository", t.repository], ["Branch", t.branch], ["Folder", t.path]])),
        section("From the cluster to Git", null, path(t), objects(t)),
        past,
        t.rules.length > 0 && section("Rules", null, h("ul.rules", t.rules.map(rule))),
        conditions(t.conditions),
      ];
    }),
  );
}
