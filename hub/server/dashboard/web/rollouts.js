// The view of rollouts: how far each commit has come through the waves of a Wavefront, and which commit each
// cluster runs.
import { clusterUrl } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { formatCount, formatDuration, formatNumber, liveAge } from "./format.js";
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
const sha = (commit) => (commit ? h("code.sha", { title: commit }, commit.slice(0, 7)) : h("span.faint", "nothing"));
const clusterLink = (name) => h("a.label", { href: clusterUrl(name) }, name);

// waveState returns a wave's health, a short description, and the wave's progress with its commit, where 1 is done.
function waveState(wave, counts, soakSeconds) {
  const total = (wave.running ?? []).reduce((sum, group) => sum + group.count, 0);
  const updated = wave.running?.find((group) => group.commit === wave.commit)?.count ?? 0;
  const updatedShare = total && updated / total;
  if (counts?.unhealthy) return ["Failing", `${formatNumber(counts.unhealthy)} unhealthy`, updatedShare];
  if (wave.awaitingApproval) return ["Warning", `${wave.awaitingApproval.slice(0, 7)} needs approval`, updatedShare];
  if (!wave.commit) return ["Waiting", "Offered nothing", 0];
  if (wave.passed?.includes(wave.commit)) return ["Healthy", "Passed", 1];
  if (wave.soakingSince) {
    const soaked = (Date.now() - Date.parse(wave.soakingSince)) / 1000;
    return ["Progressing", `Soaking for ${formatDuration(soakSeconds)}`, soaked / Math.max(soakSeconds, 1)];
  }
  return ["Progressing", `On ${formatNumber(updated)} of ${formatNumber(total)}`, updatedShare];
}

// runningClusters shows the clusters of a wave that run one commit. The status may count more clusters than it names.
// The id keeps the folded part open across refreshes.
function runningClusters(id, { commit, count: all, clusters = [] }) {
  const more = clusters.slice(maxClusters);
  const unnamed = all - clusters.length;
  return h(
    "div",
    h(
      "p.labels",
      sha(commit),
      h("span.faint", "on"),
      clusters.slice(0, maxClusters).map(clusterLink),
      unnamed > 0 && h("span.faint", formatCount(unnamed, "other")),
    ),
    more.length > 0 &&
      h(
        "details",
        { id: `${id} ${commit}` },
        h("summary.faint", `and ${formatNumber(more.length)} more`),
        h("p.labels", more.map(clusterLink)),
      ),
  );
}

// refWaves shows one Git ref that a Wavefront follows, and the state of each wave for that ref.
function refWaves(wavefront, r) {
  const wave = (waveStatus, i) => {
    const counts = wavefront.status.waves?.[i];
    const [health, description, progress] = waveState(waveStatus, counts, wavefront.soakSeconds[i] ?? 0);
    return h(
      `li.wave.${health}`,
      h(
        "header",
        h("span", h("strong", waveStatus.name), " ", waveStatus.commit && sha(waveStatus.commit)),
        h("span.badge", healthIcon(health), description),
      ),
      h("progress", { value: Math.min(progress, 1), "aria-label": description }),
      (waveStatus.running ?? []).map((group) =>
        runningClusters(`${wavefront.name} ${r.url} ${r.ref} ${waveStatus.name}`, group),
      ),
      counts?.unreachable > 0 && h("p.faint", `${formatNumber(counts.unreachable)} unreachable`),
    );
  };
  const tip = r.commits?.find((c) => c.commit === r.tip);
  return [
    h(
      "h3",
      r.ref.replace(/^refs\/heads\//, ""),
      " ",
      h("span.faint", r.url),
      tip && [" at ", sha(r.tip), h("span.faint", ", seen ", liveAge(tip.firstSeen))],
    ),
    h("ol.waves", r.waves.map(wave)),
  ];
}

// blockedFinding shows why a rollout is blocked. Waiting for an approval, or a stopped wave, is only a warning.
const blockedFinding = (b) =>
  findingBox({
    health: b.reason === "ApprovalRequired" || b.reason === "WaveStopped" ? "Warning" : "Failing",
    reason: b.reason,
    fix: b.fix,
    step: [b.wave, b.cluster, b.source].filter(Boolean).join(", "),
    cause: [b.via?.length > 1 && `${b.via.join(" → ")}: `, b.message],
  });

// rolloutSection shows one Wavefront.
function rolloutSection(r) {
  const { phase, counts = {}, refs = [], blocked = [], held = [], shadowAdmitted = [] } = r.status;
  const notes = [...held.map((p) => [p, `Held by ${p.owner}`]), ...shadowAdmitted.map((p) => [p, "Would be pinned"])];
  return section(
    [r.name, " ", h("span.faint", [r.mode, phase].filter(Boolean).join(", "))],
    healthBadge(r.health),
    factList([
      ["Clusters", counts.clusters],
      ["In no wave", counts.unassigned],
      ["Kustomizations", counts.nodes],
      ["Pinned", counts.pinned],
      ["Pending", counts.pending],
      ["Held", counts.held],
    ]),
    refs.map((one) => refWaves(r, one)),
    blocked.slice(0, maxFindings).map(blockedFinding),
    counts.blocked > maxFindings && h("p.faint", `and ${formatNumber(counts.blocked - maxFindings)} more`),
    r.finding && r.health !== "Progressing" && r.finding.reason !== blocked[0]?.reason && findingBox(r.finding),
    notes.length > 0 &&
      table(
        ["Cluster", "Source", "Commit", "Note"],
        notes.map(([p, note]) => [clusterLink(p.cluster), p.source, sha(p.commit), note]),
      ),
  );
}

export function rolloutsView(signal) {
  return [
    heading([], "Rollouts"),
    pollingPanel(signal, async () => {
      const { items } = await get(["rollouts"], { limit: 100 }, signal);
      return items.length
        ? items.map(rolloutSection)
        : emptyState("No rollout that you can see", "Create a Wavefront.");
    }),
  ];
}
