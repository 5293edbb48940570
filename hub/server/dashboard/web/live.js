// The fleet as the hub's event stream tells it.

// The hub sends an event at least every five seconds.
const staleAfter = 12_000,
  retryAfter = 2_000;

export const fleet = { clusters: new Map(), totals: null, heard: 0, live: false, cause: "" };

const listeners = new EventTarget();
let source,
  timer,
  skew = 0;

// now is the hub's time, since a wall screen's own clock may be wrong.
export const now = () => Date.now() + skew;

// onUpdate tells of the names of the clusters that have changed, until the signal ends.
export function onUpdate(signal, listener) {
  listeners.addEventListener("update", (event) => listener(event.detail), { signal });
}

export function onLiveness(listener) {
  listeners.addEventListener("liveness", listener);
}

function setLive(live, cause = "") {
  if (fleet.live === live && fleet.cause === cause) return;
  Object.assign(fleet, { live, cause });
  listeners.dispatchEvent(new Event("liveness"));
}

function after(delay, action) {
  clearTimeout(timer);
  timer = setTimeout(action, delay);
}

export function disconnect() {
  source?.close();
  clearTimeout(timer);
  setLive(false);
}

function lose(cause) {
  source.close();
  setLive(false, cause);
  after(retryAfter, connect);
}

export function connect() {
  source?.close();
  source = new EventSource("/api/v1/events");
  const expect = () => after(staleAfter, () => lose("the hub has gone silent"));
  let first = true;
  source.addEventListener("fleet", (event) => {
    receive(JSON.parse(event.data), first);
    first = false;
    expect();
  });
  source.addEventListener("refused", (event) => lose(JSON.parse(event.data).message));
  source.addEventListener("error", () => {
    lose(fleet.cause || "the hub cannot be reached");
    // An EventSource does not tell the status, which may be 401.
    dispatchEvent(new Event("signed-out"));
  });
  expect();
}

function receive(update, whole) {
  const removed = whole ? [...fleet.clusters.keys()] : update.removed;
  for (const name of removed) fleet.clusters.delete(name);
  for (const cluster of update.changed) fleet.clusters.set(cluster.name, cluster);
  skew = Date.parse(update.time) - Date.now();
  Object.assign(fleet, { totals: update.totals, heard: now() });
  setLive(true);
  const names = new Set([...removed, ...update.changed.map((cluster) => cluster.name)]);
  if (whole || names.size) listeners.dispatchEvent(new CustomEvent("update", { detail: names }));
}
