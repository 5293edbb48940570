// Keeps a copy of the fleet's clusters up to date from the hub's event stream, and reconnects when the stream fails.

// The hub sends an event at least every five seconds, so a stream that is silent for this many milliseconds is broken.
const staleAfter = 12_000;
const retryAfter = 2_000;

// fleet is the latest state. lastEventAt is the hub's time of the last event, and cause says why the stream has failed.
export const fleet = { clusters: new Map(), totals: null, lastEventAt: 0, live: false, cause: "" };

const listeners = new EventTarget();
let source;
// timer runs either the check for a silent stream or the next attempt to connect, never both.
let timer;
let clockSkew = 0;

// now returns the hub's time in milliseconds, because the browser's own clock may be wrong.
export const now = () => Date.now() + clockSkew;

// onUpdate calls a listener with the Set of names of the clusters that have changed, until the signal aborts.
export function onUpdate(signal, listener) {
  listeners.addEventListener("update", (event) => listener(event.detail), { signal });
}

// onLiveness calls a listener whenever fleet.live or fleet.cause changes.
export function onLiveness(listener) {
  listeners.addEventListener("liveness", listener);
}

function setLive(live, cause = "") {
  if (fleet.live === live && fleet.cause === cause) return;
  Object.assign(fleet, { live, cause });
  listeners.dispatchEvent(new Event("liveness"));
}

function resetTimer(delay, action) {
  clearTimeout(timer);
  timer = setTimeout(action, delay);
}

export function disconnect() {
  source?.close();
  clearTimeout(timer);
  setLive(false);
}

function reconnectLater(cause) {
  source.close();
  setLive(false, cause);
  resetTimer(retryAfter, connect);
}

export function connect() {
  source?.close();
  source = new EventSource("/api/v1/events");
  const expectNextEvent = () => resetTimer(staleAfter, () => reconnectLater("the hub has gone silent"));
  let isFirst = true;
  source.addEventListener("fleet", (event) => {
    applyUpdate(JSON.parse(event.data), isFirst);
    isFirst = false;
    expectNextEvent();
  });
  source.addEventListener("refused", (event) => reconnectLater(JSON.parse(event.data).message));
  source.addEventListener("error", () => {
    reconnectLater(fleet.cause || "the hub cannot be reached");
    // An EventSource does not reveal the HTTP status, which may have been 401. This event makes main.js check the
    // session.
    dispatchEvent(new Event("signed-out"));
  });
  expectNextEvent();
}

// applyUpdate applies an event to fleet. The first event of a stream has every cluster, and replaces all earlier ones.
function applyUpdate(update, isFirst) {
  const removed = isFirst ? [...fleet.clusters.keys()] : update.removed;
  for (const name of removed) fleet.clusters.delete(name);
  for (const cluster of update.changed) fleet.clusters.set(cluster.name, cluster);
  clockSkew = Date.parse(update.time) - Date.now();
  Object.assign(fleet, { totals: update.totals, lastEventAt: now() });
  setLive(true);
  const names = new Set([...removed, ...update.changed.map((cluster) => cluster.name)]);
  if (isFirst || names.size) listeners.dispatchEvent(new CustomEvent("update", { detail: names }));
}
