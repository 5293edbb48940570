// The view of rollouts: how far each commit has come through the waves of a Wavefront, and which commit each cluster runs.
import { clusterPage } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { age, count, duration, number } from "./format.js";
import { badge, empty, facts, finding, heading, mark, polled, section, table } from "./parts.js";

// A list of clusters folds away those beyond maxClusters. A list of findings ends after maxFindings.
const listed = 24;
const told = 10;
const sha = (commit) => (commit ? h("code.sha", { title: commit }, commit.slice(0, 7)) : h("span.faint", "nothing"));
const cluster = (name) => h("a.label", { href: clusterPage(name) }, name);

// waveState returns a wave's health, a short description, and the wave's progress with its commit, where 1 is done.
function stateOf(wave, counts, soakSeconds) {
  const total = (wave.running ?? []).reduce((sum, group) => sum + group.count, 0);
  const updated = wave.running?.find((group) => group.commit === wave.commit)?.count ?? 0;
  const updatedShare = total && updated / total;
  if (counts?.unhealthy) return ["Failing", `${number(counts.unhealthy)} unhealthy`, updatedShare];
  if (wave.awaitingApproval) return ["Warning", `${wave.awaitingApproval.slice(0, 7)} needs approval`, updatedShare];
  if (!wave.commit) return ["Waiting", "Offered nothing", 0];
  if (wave.passed?.includes(wave.commit)) return ["Healthy", "Passed", 1];
  if (wave.soakingSince) {
    const soaked = (Date.now() - Date.parse(wave.soakingSince)) / 1000;
    return ["Progressing", `Soaking for ${duration(soakSeconds)}`, soaked / Math.max(soakSeconds, 1)];
  }
  return ["Progressing", `On ${number(updated)} of ${number(total)}`, updatedShare];
}

// runningClusters shows the clusters of a wave that run one commit. The status may count more clusters than it names.
// The id keeps the folded part open across refreshes.
function running(id, { commit, count: all, clusters = [] }) {
  const more = clusters.slice(listed);
  const unnamed = all - clusters.length;
  return h(
    "div",
    h(
      "p.labels",
      sha(commit),
      h("span.faint", "on"),
      clusters.slice(0, listed).map(cluster),
      unnamed > 0 && h("span.faint", count(unnamed, "other")),
    ),
    more.length > 0 &&
      h(
        "details",
        { id: `${id} ${commit}` },
        h("summary.faint", `and ${number(more.length)} more`),
        h("p.labels", more.map(cluster)),
      ),
  );
}

// refWaves shows one Git ref that a Wavefront follows, and the state of each wave for that ref.
function ref(rollout, r) {
  const wave = (at, i) => {
    const counts = rollout.status.waves?.[i];
    const [look, words, done] = stateOf(at, counts, rollout.soakSeconds[i] ?? 0);
    return h(
      `li.wave.${look}`,
      h(
        "header",
        h("span", h("strong", at.name), " ", at.commit && sha(at.commit)),
        h("span.badge", mark(look), words),
      ),
      h("progress", { value: Math.min(done, 1), "aria-label": words }),
      (at.running ?? []).map((group) => running(`${rollout.name} ${r.url} ${r.ref} ${at.name}`, group)),
      counts?.unreachable > 0 && h("p.faint", `${number(counts.unreachable)} unreachable`),
    );
  };
  const tip = r.commits?.find((c) => c.commit === r.tip);
  return [
    h(
      "h3",
      r.ref.replace(/^refs\/heads\//, ""),
      " ",
      h("span.faint", r.url),
      tip && [" at ", sha(r.tip), h("span.faint", ", seen ", age(tip.firstSeen))],
    ),
    h("ol.waves", r.waves.map(wave)),
  ];
}

// blockedFinding shows why a rollout is blocked. Waiting for an approval, or a stopped wave, is only a warning.
const blockage = (b) =>
  finding({
    health: b.reason === "ApprovalRequired" || b.reason === "WaveStopped" ? "Warning" : "Failing",
    reason: b.reason,
    fix: b.fix,
    step: [b.wave, b.cluster, b.source].filter(Boolean).join(", "),
    cause: [b.via?.length > 1 && `${b.via.join(" → ")}: `, b.message],
  });

// rolloutSection shows one Wavefront.
function rollout(r) {
  const { phase, counts = {}, refs = [], blocked = [], held = [], shadowAdmitted = [] } = r.status;
  const notes = [...held.map((p) => [p, `Held by ${p.owner}`]), ...shadowAdmitted.map((p) => [p, "Would be pinned"])];
  return section(
    [r.name, " ", h("span.faint", [r.mode, phase].filter(Boolean).join(", "))],
    badge(r.health),
    facts([
      ["Clusters", counts.clusters],
      ["In no wave", counts.unassigned],
      ["Kustomizations", counts.nodes],
      ["Pinned", counts.pinned],
      ["Pending", counts.pending],
      ["Held", counts.held],
    ]),
    refs.map((one) => ref(r, one)),
    blocked.slice(0, told).map(blockage),
    counts.blocked > told && h("p.faint", `and ${number(counts.blocked - told)} more`),
    r.finding && r.health !== "Progressing" && r.finding.reason !== blocked[0]?.reason && finding(r.finding),
    notes.length > 0 &&
      table(
        ["Cluster", "Source", "Commit", "Note"],
        notes.map(([p, note]) => [cluster(p.cluster), p.source, sha(p.commit), note]),
      ),
  );
}

export function rolloutsView(signal) {
  return [
    heading([], "Rollouts"),
    polled(signal, async () => {
      const { items } = await get(["rollouts"], { limit: 100 }, signal);
      return items.length ? items.map(rollout) : empty("No rollout that you can see", "Create a Wavefront.");
    }),
  ];
}
