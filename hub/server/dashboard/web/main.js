// The entry point. It signs the user in, picks the view for the URL, and shows whether the data is live.
import { navigate } from "./address.js";
import { get, post } from "./api.js";
import { changesView, commitView } from "./changes.js";
import { clusterView, targetView } from "./cluster.js";
import { clustersView, objectView } from "./compare.js";
import { arrange, h } from "./dom.js";
import { fleetView } from "./fleet.js";
import { age } from "./format.js";
import { connect, disconnect, fleet, onLiveness } from "./live.js";
import { empty, mark } from "./parts.js";
import { releasesView } from "./releases.js";
import { rolloutsView } from "./rollouts.js";
import { signInView, useLink } from "./signin.js";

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
  [/^\/compare$/, "/compare", clustersView],
  [/^\/compare\/object$/, "/compare", objectView],
];

const part = (id) => document.getElementById(id);
let session = {};
let leaving = new AbortController();

// showView replaces the current view with the view for the URL.
function show() {
  const [pattern, tab, view] = routes.find(([pattern]) => pattern.test(location.pathname));
  const names = location.pathname.match(pattern).slice(1).map(decodeURIComponent);
  leaving.abort();
  leaving = new AbortController();
  for (const link of document.querySelectorAll(".bar nav a")) link.ariaCurrent = link.pathname === tab ? "page" : null;
  document.title = `${names.join("/") || document.querySelector(".bar [aria-current]").textContent} · Tideway`;
  arrange(part("view"), view(leaving.signal, ...names));
}

// showLiveness updates the indicator in the top bar, and shows a banner while the event stream is down.
function showLiveness() {
  const stale = Boolean(session.user && fleet.cause);
  document.body.classList.toggle("stale", stale);
  arrange(
    part("pulse"),
    mark(fleet.live ? "Healthy" : stale ? "Warning" : "Progressing"),
    fleet.live ? "Live" : stale ? "Stale" : "Connecting",
  );
  arrange(
    part("stale"),
    stale && [
      mark("Warning"),
      h(
        "span",
        h("strong", "This is not live"),
        `: ${fleet.cause}. `,
        fleet.lastEventAt > 0 &&
          h("span", { "aria-hidden": "true" }, "The last update was ", age(fleet.lastEventAt), ". "),
        "Reconnecting…",
      ),
    ],
  );
}

// start shows the sign-in form or, to a user who is signed in, the view for the URL.
async function start() {
  const problem = await useLink();
  try {
    session = await get(["session"]);
  } catch (error) {
    arrange(part("view"), empty("The dashboard cannot start", `Trying again, since ${error.message}.`));
    setTimeout(start, 3000);
    return;
  }
  document.body.classList.toggle("signed-in", Boolean(session.user));
  part("user").textContent = session.user;
  part("user").title = session.user;
  showLiveness();
  if (!session.user) {
    arrange(part("view"), signInView(session, problem, start));
    return;
  }
  connect();
  show();
}

// This event means that the session may have ended. If it has, reload the page, so that none of that user's data remains.
addEventListener("signed-out", async () => {
  if (!session.user) return;
  const current = await get(["session"]).catch(() => session);
  if (current.user !== session.user) location.reload();
});
part("sign-out").addEventListener("click", () => post("logout").then(() => location.reload()));

// The URL has changed. Show its view, and keep the focus in the form field of the same name if the new view has one.
addEventListener("popstate", () => {
  if (location.hash.startsWith("#token=")) return location.reload();
  if (!session.user || location.hash) return;
  const field = document.activeElement.name;
  show();
  (document.getElementsByName(field)[0] ?? part("view")).focus({ preventScroll: true });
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

// A hidden tab closes its event stream, because a browser opens at most six connections to a host and each stream takes one.
document.addEventListener("visibilitychange", () => {
  if (!session.user) return;
  if (document.hidden) disconnect();
  else connect();
});

function setTheme(theme) {
  localStorage.theme = theme;
  document.documentElement.dataset.theme = theme;
  part("theme").textContent = `Theme: ${theme}`;
}
// The button cycles through auto, dark and light.
part("theme").addEventListener("click", () => setTheme({ auto: "dark", dark: "light" }[localStorage.theme] ?? "auto"));

setTheme(localStorage.theme ?? "auto");
onLiveness(showLiveness);
start();
