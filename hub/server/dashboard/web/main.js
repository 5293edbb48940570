// The entry point. It signs the user in, picks the view for the URL, and shows whether the data is live.
import { navigate } from "./address.js";
import { get, post } from "./api.js";
import { changesView, commitView } from "./changes.js";
import { clusterView, targetView } from "./cluster.js";
import { compareClustersView, compareObjectView } from "./compare.js";
import { h, setChildren } from "./dom.js";
import { fleetView } from "./fleet.js";
import { liveAge } from "./format.js";
import { connect, disconnect, fleet, onLiveness } from "./live.js";
import { emptyState, healthIcon } from "./parts.js";
import { releasesView } from "./releases.js";
import { rolloutsView } from "./rollouts.js";
import { signInFromFragment, signInView } from "./signin.js";

// Each route has a pattern for the path, the navigation tab to highlight, and a view. A view is called with a signal
// that aborts when the user leaves the view, and with the pattern's groups. Keep this list in step with pages.go.
const routes = [
  [/^\/$/, "/", fleetView],
  [/^\/clusters\/([^/]+)$/, "/", clusterView],
  [/^\/targets\/([^/]+)\/([^/]+)$/, "/", targetView],
  [/^\/targets\/([^/]+)\/([^/]+)\/commits\/([^/]+)$/, "/changes", commitView],
  [/^\/changes$/, "/changes", changesView],
  [/^\/releases$/, "/releases", releasesView],
  [/^\/rollouts$/, "/rollouts", rolloutsView],
  [/^\/compare$/, "/compare", compareClustersView],
  [/^\/compare\/object$/, "/compare", compareObjectView],
];

const byId = (id) => document.getElementById(id);
let session = {};
let viewLifetime = new AbortController();

// showView replaces the current view with the view for the URL.
function showView() {
  const [pattern, tab, view] = routes.find(([pattern]) => pattern.test(location.pathname));
  const names = location.pathname.match(pattern).slice(1).map(decodeURIComponent);
  viewLifetime.abort();
  viewLifetime = new AbortController();
  for (const link of document.querySelectorAll(".bar nav a")) link.ariaCurrent = link.pathname === tab ? "page" : null;
  document.title = `${names.join("/") || document.querySelector(".bar [aria-current]").textContent} · Tideway`;
  setChildren(byId("view"), view(viewLifetime.signal, ...names));
}

// showLiveness updates the indicator in the top bar, and shows a banner while the event stream is down.
function showLiveness() {
  const stale = Boolean(session.user && fleet.cause);
  document.body.classList.toggle("stale", stale);
  setChildren(
    byId("pulse"),
    healthIcon(fleet.live ? "Healthy" : stale ? "Warning" : "Progressing"),
    fleet.live ? "Live" : stale ? "Stale" : "Connecting",
  );
  setChildren(
    byId("stale"),
    stale && [
      healthIcon("Warning"),
      h(
        "span",
        h("strong", "This is not live"),
        `: ${fleet.cause}. `,
        fleet.lastEventAt > 0 &&
          h("span", { "aria-hidden": "true" }, "The last update was ", liveAge(fleet.lastEventAt), ". "),
        "Reconnecting…",
      ),
    ],
  );
}

// start shows the sign-in form or, to a user who is signed in, the view for the URL.
async function start() {
  const problem = await signInFromFragment();
  try {
    session = await get(["session"]);
  } catch (error) {
    setChildren(byId("view"), emptyState("The dashboard cannot start", `Trying again, since ${error.message}.`));
    setTimeout(start, 3000);
    return;
  }
  document.body.classList.toggle("signed-in", Boolean(session.user));
  byId("user").textContent = session.user;
  byId("user").title = session.user;
  showLiveness();
  if (!session.user) {
    setChildren(byId("view"), signInView(session, problem, start));
    return;
  }
  connect();
  showView();
}

// This event means that the session may have ended. If it has, reload the page, so that none of that user's data
// remains.
addEventListener("signed-out", async () => {
  if (!session.user) return;
  const current = await get(["session"]).catch(() => session);
  if (current.user !== session.user) location.reload();
});
byId("sign-out").addEventListener("click", () => post("logout").then(() => location.reload()));

// The URL has changed. Show its view, and keep the focus in the form field of the same name if the new view has one.
addEventListener("popstate", () => {
  if (location.hash.startsWith("#token=")) return location.reload();
  if (!session.user || location.hash) return;
  const focusedName = document.activeElement.name;
  showView();
  (document.getElementsByName(focusedName)[0] ?? byId("view")).focus({ preventScroll: true });
});

// Follow a plain click on a link to another view without loading the page again.
addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  if (link.origin === location.origin && !link.hash && routes.some(([pattern]) => pattern.test(link.pathname))) {
    event.preventDefault();
    if (link.pathname !== location.pathname) scrollTo(0, 0);
    navigate(link.href);
  }
});

// The "/" key moves the focus to the view's first input.
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  document.querySelector("main input")?.focus();
});

// A hidden tab closes its event stream, because a browser opens at most six connections to a host and each stream
// takes one.
document.addEventListener("visibilitychange", () => {
  if (!session.user) return;
  if (document.hidden) disconnect();
  else connect();
});

function setTheme(theme) {
  localStorage.theme = theme;
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = `Theme: ${theme}`;
}
// The button cycles through auto, dark and light.
byId("theme").addEventListener("click", () => setTheme({ auto: "dark", dark: "light" }[localStorage.theme] ?? "auto"));

setTheme(localStorage.theme ?? "auto");
onLiveness(showLiveness);
start();
