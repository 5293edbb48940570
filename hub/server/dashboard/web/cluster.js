// The views of one cluster and of one target.
import { buildUrl, clusterUrl, targetUrl } from "./address.js";
import { get } from "./api.js";
import { activitySection } from "./chart.js";
import { h } from "./dom.js";
import { feed } from "./feed.js";
import { formatGap, formatNumber, formatTime, liveAge } from "./format.js";
import {
  emptyState,
  factList,
  findingBox,
  heading,
  healthBadge,
  labelLinks,
  lastCommit,
  loadingPanel,
  mirrorDelay,
  refreshOnChange,
  section,
  table,
  withShowMore,
} from "./parts.js";
import { proposalLists } from "./pullrequests.js";
import { releasesOn } from "./releases.js";

// mirrorSteps shows a target's four steps from the cluster to Git, and below them its findings.
// It leaves out a finding whose reason is among those that the page has already shown.
function mirrorSteps(target, alreadyShown = []) {
  const step = (s) =>
    h(`li.step.${s.health}`, h("div", h("strong", s.name), healthBadge(s.health)), h("span", s.summary));
  const isNew = (f) => !alreadyShown.some((other) => other.reason === f.reason);
  return [
    h("ol.path", { "aria-label": "From the cluster to Git" }, target.steps.map(step)),
    target.findings.filter(isNew).map(findingBox),
  ];
}

// Each entry has a field of a target that lists objects, the list's title, and what the list means.
const objectLists = [
  ["refused", "Refused", "These cannot be written to the folder."],
  ["skipped", "Skipped", "These are selected, and not written."],
  ["withheld", "Withheld", "These are in Git without their credentials, because the target has no encryption key."],
  ["exposed", "Credentials to rotate", "Earlier commits hold the credentials of these objects in the clear."],
  ["noisy", "Sampled", "A controller keeps rewriting these, so Git has only some of their states."],
  ["diverged", "Diverged", "These were edited in Git, and differ from the cluster."],
  ["held", "Held", "These are gone from the cluster. Their files stay until that is approved."],
];

// gapList lists the latest times at which the hub did not see a target's cluster, with the latest first.
function gapList(gaps) {
  return h(
    "div.objects",
    h("h3", `Gaps: ${formatNumber(gaps.length)}`),
    h("p.faint", "The hub did not see the cluster. A change that was undone meanwhile is not in Git."),
    h(
      "ul",
      gaps.toReversed().map((gap) => h("li", formatGap(gap))),
    ),
  );
}

// unmirroredObjects lists a target's pull requests, the objects in which its folder differs from its cluster, and its
// gaps.
function unmirroredObjects(target) {
  const lists = objectLists
    .filter(([key]) => target[key].count)
    .map(([key, title, meaning]) => {
      const { count, first } = target[key];
      return h(
        "div.objects",
        h("h3", `${title}: ${formatNumber(count)}`),
        h("p.faint", meaning),
        h(
          "ul",
          first.map((o) => h("li", h("code", o.name), o.cause && h("span.faint", " ", o.cause))),
          count > first.length && h("li.faint", `and ${formatNumber(count - first.length)} more`),
        ),
      );
    });
  lists.unshift(...proposalLists(target));
  if (target.gaps.length > 0) lists.push(gapList(target.gaps));
  return lists.length > 0 && h("div.columns", lists);
}

const progressFacts = (p) => [
  ["Objects", formatNumber(p.objects)],
  ["Pending", formatNumber(p.pending)],
  ["Delay", mirrorDelay(p)],
  ["Last commit", lastCommit(p)],
];

function conditionsTable(all) {
  if (all.length === 0) return null;
  const rows = all.map((c) => [c.type, c.status, c.reason, liveAge(c.lastTransitionTime), c.message]);
  return h(
    "details.card",
    { id: "conditions" },
    h("summary", "Conditions"),
    table(["Type", "Status", "Reason", "Since", "Message"], rows),
  );
}

// historySection shows the activity chart and the recent changes of a cluster or a target.
function historySection(signal, targetFilter, isAffected) {
  return h(
    "div.columns.history",
    activitySection(signal, targetFilter, isAffected),
    section(
      "Recent changes",
      h("a", { href: buildUrl(["changes"], targetFilter) }, "All changes"),
      feed(signal, { ...targetFilter, limit: 6 }, isAffected, { brief: true }),
    ),
  );
}

export function clusterView(signal, name) {
  const isAffected = (names) => names.has(name);
  const historyElement = historySection(signal, { cluster: name }, isAffected);
  const releases = releasesOn(signal, name);
  const loadTargets = (token) => get(["targets"], { cluster: name, limit: 20, continue: token }, signal);
  return refreshOnChange(
    signal,
    isAffected,
    loadingPanel(signal, async () => {
      const [c, page] = await Promise.all([get(["clusters", name], {}, signal), loadTargets()]);
      const targetSection = (target) => {
        const key = `${target.namespace}/${target.name}`;
        return section(
          [h("span.faint", "GitTarget "), h("a", { href: targetUrl(key) }, key)],
          healthBadge(target.health),
          mirrorSteps(target, c.findings),
          unmirroredObjects(target),
        );
      };
      return [
        heading(
          [["Fleet", "/"]],
          c.name,
          healthBadge(c.health),
          h("span.labels", labelLinks(c.labels)),
          h("a.button", { href: buildUrl(["compare"], { left: name }) }, "Compare"),
        ),
        h(
          "div.card",
          factList([
            ["Version", c.version],
            ["Nodes ready", c.nodes && `${c.nodes.ready} of ${c.nodes.total}`],
            ...progressFacts(c),
            ["Shard", c.shard],
            ["Credential ends", c.credentialExpiresAt && formatTime(c.credentialExpiresAt)],
          ]),
        ),
        c.findings.map(findingBox),
        withShowMore(page, ({ items }) => items.map(targetSection), loadTargets),
        releases,
        page.items.length
          ? historyElement
          : emptyState(
              "No GitTarget that you can see mirrors this cluster",
              "Create one for it, or a FleetTarget that selects it.",
            ),
        conditionsTable(c.conditions),
      ];
    }),
  );
}

export function targetView(signal, namespace, name) {
  // The target's cluster is known only after the first load. Until then, a change to any cluster causes a refresh.
  let cluster;
  const isAffected = (names) => !cluster || names.has(cluster);
  const historyElement = historySection(signal, { target: `${namespace}/${name}` }, isAffected);
  const ruleItem = (r) =>
    h(
      "li",
      healthBadge(r.finding?.health ?? "Healthy"),
      h("span", `${r.kind} `, h("strong", r.name), r.finding && h("span.faint", " ", r.finding.cause)),
    );
  return refreshOnChange(
    signal,
    isAffected,
    loadingPanel(signal, async () => {
      const t = await get(["targets", namespace, name], {}, signal);
      cluster = t.cluster;
      return [
        heading(
          [
            ["Fleet", "/"],
            [t.cluster, clusterUrl(t.cluster)],
          ],
          `${namespace}/${name}`,
          healthBadge(t.health),
        ),
        h(
          "div.card",
          factList([...progressFacts(t), ["Repository", t.repository], ["Branch", t.branch], ["Folder", t.path]]),
        ),
        section("From the cluster to Git", null, mirrorSteps(t), unmirroredObjects(t)),
        historyElement,
        t.rules.length > 0 && section("Rules", null, h("ul.rules", t.rules.map(ruleItem))),
        conditionsTable(t.conditions),
      ];
    }),
  );
}
