// The frame around the views: signing in, the address, and whether what is shown is live.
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

// Each has the tab that it is under, and takes a signal that ends when it is left.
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
let session = {},
  leaving = new AbortController();

function show() {
  const [pattern, tab, view] = routes.find(([pattern]) => pattern.test(location.pathname));
  const names = location.pathname.match(pattern).slice(1).map(decodeURIComponent);
  leaving.abort();
  leaving = new AbortController();
  for (const link of document.querySelectorAll(".bar nav a")) link.ariaCurrent = link.pathname === tab ? "page" : null;
  document.title = `${names.join("/") || document.querySelector(".bar [aria-current]").textContent} · Tideway`;
  arrange(part("view"), view(leaving.signal, ...names));
}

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
        fleet.heard > 0 && h("span", { "aria-hidden": "true" }, "The last update was ", age(fleet.heard), ". "),
        "Reconnecting…",
      ),
    ],
  );
}

async function start() {
  const problem = await useLink();
  try {
    session = await get(["session"]);
  } catch (error) {
    arrange(part("view"), empty("The dashboard cannot start", `Trying again, since ${error.message}.`));
    return void setTimeout(start, 3000);
  }
  document.body.classList.toggle("signed-in", Boolean(session.user));
  part("user").textContent = part("user").title = session.user;
  showLiveness();
  if (!session.user) return arrange(part("view"), signInView(session, problem, start));
  connect();
  show();
}

// Loading the page again leaves nothing of the last person's fleet in it.
addEventListener("signed-out", async () => {
  if (session.user && (await get(["session"]).catch(() => session)).user !== session.user) location.reload();
});
part("sign-out").addEventListener("click", () => post("logout").then(() => location.reload()));

addEventListener("popstate", () => {
  if (location.hash.startsWith("#token=")) return location.reload();
  if (!session.user || location.hash) return;
  const field = document.activeElement.name;
  show();
  (document.getElementsByName(field)[0] ?? part("view")).focus({ preventScroll: true });
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  if (link.origin === location.origin && !link.hash && routes.some(([pattern]) => pattern.test(link.pathname))) {
    event.preventDefault();
    if (link.pathname !== location.pathname) scrollTo(0, 0);
    navigate(link.href);
  }
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  document.querySelector("main input")?.focus();
});

// A browser has six connections to a host, and each open stream takes one.
document.addEventListener("visibilitychange", () => session.user && (document.hidden ? disconnect() : connect()));

function setTheme(theme) {
  document.documentElement.dataset.theme = localStorage.theme = theme;
  part("theme").textContent = `Theme: ${theme}`;
}
part("theme").addEventListener("click", () => setTheme({ auto: "dark", dark: "light" }[localStorage.theme] ?? "auto"));

setTheme(localStorage.theme ?? "auto");
onLiveness(showLiveness);
start();
