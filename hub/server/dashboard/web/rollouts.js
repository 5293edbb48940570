// The view of rollouts: how far each revision has come through the waves of a Wavefront, a BundleRelease or a fleet
// Blueprint, and which revision each cluster runs.
import { clusterUrl } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { formatCount, formatDuration, formatNumber, formatTime, liveAge, objectName } from "./format.js";
import {
  emptyState,
  factList,
  findingBox,
  heading,
  healthBadge,
  healthIcon,
  pollingPanel,
  section,
  table,
} from "./parts.js";

// A list of clusters folds away those beyond maxClusters. A list of findings ends after maxFindings.
const maxClusters = 24;
const maxFindings = 10;
const shortId = (id) => id.replace(/^sha256:/, "").slice(0, 7);
const sha = (id) => (id ? h("code.sha", { title: id }, shortId(id)) : h("span.faint", "nothing"));
const clusterLink = (name) => h("a.label", { href: clusterUrl(name) }, name);

// waveState returns a wave's health, a short description, and the wave's progress with its revision, where 1 is done.
// at is the wave's entry in the track.
function waveState(track, at, wave) {
  const total = (at.running ?? []).reduce((sum, group) => sum + group.count, 0);
  const updated = at.running?.find((group) => group.revision === at.revision)?.count ?? 0;
  const updatedShare = total && updated / total;
  if (wave.unhealthy) return ["Failing", `${formatNumber(wave.unhealthy)} unhealthy`, updatedShare];
  if (at.awaitingApproval) return ["Warning", `${shortId(at.awaitingApproval)} needs approval`, updatedShare];
  if (!at.revision) return ["Waiting", "Offered nothing", 0];
  if (track.revisions?.find((r) => r.id === at.revision)?.withdrawn) return ["Warning", "Withdrawn", updatedShare];
  if (at.passed) return ["Healthy", "Passed", 1];
  if (wave.checks?.some((check) => !check.passed)) return ["Warning", "A check has not passed", updatedShare];
  if (at.soakingSince) {
    const soaked = (Date.now() - Date.parse(at.soakingSince)) / 1000;
    const soak = wave.soakSeconds ?? 0;
    return ["Progressing", `Soaking for ${formatDuration(soak)}`, soaked / Math.max(soak, 1)];
  }
  if (wave.opensAt) return ["Waiting", "Waiting for its window", updatedShare];
  return ["Progressing", `On ${formatNumber(updated)} of ${formatNumber(total)}`, updatedShare];
}

// runningClusters shows the clusters of a wave that run one revision. The status may count more clusters than it names.
// The id keeps the folded part open across refreshes.
function runningClusters(id, { revision, count: all, clusters = [] }) {
  const more = clusters.slice(maxClusters);
  const unnamed = all - clusters.length;
  return h(
    "div",
    h(
      "p.labels",
      sha(revision),
      h("span.faint", "on"),
      clusters.slice(0, maxClusters).map(clusterLink),
      unnamed > 0 && h("span.faint", formatCount(unnamed, "other")),
    ),
    more.length > 0 &&
      h(
        "details",
        { id: `${id} ${revision}` },
        h("summary.faint", `and ${formatNumber(more.length)} more`),
        h("p.labels", more.map(clusterLink)),
      ),
  );
}

const checkResult = (check) =>
  h(
    "p.faint",
    `Check ${check.name} has `,
    check.passed ? "passed" : "not passed",
    check.message && `: ${check.message}`,
  );

// waveCard shows how far one wave has come on one track.
function waveCard(rollout, track, at) {
  const wave = rollout.waves?.find((other) => other.name === at.name) ?? {};
  const [health, description, progress] = waveState(track, at, wave);
  const id = [rollout.kind, objectName(rollout), track.url, track.ref, at.name].join(" ");
  return h(
    `li.wave.${health}`,
    h(
      "header",
      h("span", h("strong", at.name), " ", at.revision && sha(at.revision)),
      h("span.badge", healthIcon(health), description),
    ),
    h("progress", { value: Math.min(progress, 1), "aria-label": description }),
    (at.running ?? []).map((group) => runningClusters(id, group)),
    wave.unreachable > 0 && h("p.faint", `${formatNumber(wave.unreachable)} unreachable`),
    at.approvedBy && h("p.faint", `Approved by ${at.approvedBy}`),
    wave.opensAt && h("p.faint", `The window is closed until ${formatTime(wave.opensAt)}`),
    (wave.checks ?? []).map(checkResult),
  );
}

// decisions says who has expedited a revision, and why it is withdrawn.
const decisions = (r) => [
  r.expeditedBy && h("p", sha(r.id), ` is expedited by ${r.expeditedBy}`),
  r.withdrawn && h("p", sha(r.id), ` is withdrawn: it ${r.withdrawn.message}`),
];

// trackWaves shows one ref that a Wavefront follows, or the revisions of another kind, and the state of each wave.
function trackWaves(rollout, track) {
  const { revisions = [], waves = [] } = track;
  const latest = revisions.find((r) => r.id === track.latest);
  return [
    h(
      "h3",
      track.ref?.replace(/^refs\/heads\//, "") ?? "Latest",
      " ",
      h("span.faint", track.url ?? latest?.description),
      latest && [" at ", sha(latest.id), h("span.faint", ", seen ", liveAge(latest.firstSeen))],
    ),
    h(
      "ol.waves",
      waves.map((at) => waveCard(rollout, track, at)),
    ),
    revisions.map(decisions),
  ];
}

// A rollout that waits for a person, or a wave that waits for another wave's problem, is only a warning.
const warningReasons = ["ApprovalRequired", "Rejected", "Undone", "WaveStopped"];

// blockedFinding shows why a rollout is blocked.
const blockedFinding = (b) =>
  findingBox({
    health: warningReasons.includes(b.reason) ? "Warning" : "Failing",
    reason: b.reason,
    fix: b.fix,
    step: [b.wave, b.cluster, b.source].filter(Boolean).join(", "),
    cause: [b.via?.length > 1 && `${b.via.join(" → ")}: `, b.message],
  });

// rolloutSection shows one rollout. Only a Wavefront has a status, and only the other kinds have clusters.
function rolloutSection(r) {
  const { clusters = {}, tracks = [], blocked = [] } = r;
  const { counts = {}, held = [], shadowAdmitted = [] } = r.status ?? {};
  const notes = [...held.map((p) => [p, `Held by ${p.owner}`]), ...shadowAdmitted.map((p) => [p, "Would be pinned"])];
  return section(
    [objectName(r), " ", h("span.faint", [r.kind, r.mode, r.phase].filter(Boolean).join(", "))],
    healthBadge(r.health),
    factList([
      ["Clusters", counts.clusters ?? clusters.selected],
      ["Updated", clusters.updated],
      ["Ready", clusters.ready],
      ["Failed", clusters.failed],
      ["In no wave", counts.unassigned],
      ["Kustomizations", counts.nodes],
      ["Pinned", counts.pinned],
      ["Pending", counts.pending],
      ["Held", counts.held],
    ]),
    tracks.map((track) => trackWaves(r, track)),
    blocked.slice(0, maxFindings).map(blockedFinding),
    r.blockedCount > maxFindings && h("p.faint", `and ${formatNumber(r.blockedCount - maxFindings)} more`),
    r.finding && r.health !== "Progressing" && r.finding.reason !== blocked[0]?.reason && findingBox(r.finding),
    notes.length > 0 &&
      table(
        ["Cluster", "Source", "Commit", "Note"],
        notes.map(([p, note]) => [clusterLink(p.cluster), p.source, sha(p.commit), note]),
      ),
  );
}

// listRollouts reads every page of rollouts.
async function listRollouts(signal) {
  const all = [];
  let page = {};
  do {
    page = await get(["rollouts"], { limit: 100, continue: page.continue }, signal);
    all.push(...page.items);
  } while (page.continue);
  return all;
}

export function rolloutsView(signal) {
  return [
    heading([], "Rollouts"),
    pollingPanel(signal, async () => {
      const rollouts = await listRollouts(signal);
      return rollouts.length
        ? rollouts.map(rolloutSection)
        : emptyState("No rollout that you can see", "Create a Wavefront, a BundleRelease or a fleet Blueprint.");
    }),
  ];
}
