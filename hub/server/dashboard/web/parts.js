// The components that several views share.
import { buildUrl, commitPath, navigate } from "./address.js";
import { h, setChildren } from "./dom.js";
import { capitalize, formatDuration, liveAge } from "./format.js";
import { fleet, onUpdate } from "./live.js";

// A health state is shown by a shape and a word as well as a colour, so that nobody has to tell colours apart.
export const healthIcon = (health) => h(`i.mark.${health}`);
export const healthBadge = (health) => h(`span.badge.${health}`, healthIcon(health), health);

export const noValue = () => h("span.faint", "–");
export const emptyState = (title, ...help) => h("div.empty", h("h2", title), h("p", help));
export const notice = (health, text) => h(`p.notice.${health}`, healthIcon(health), h("span", capitalize(text)));
export const warningNotices = (texts) => texts.map((text) => notice("Warning", text));
// section is a card with a title. tools is shown beside the title.
export const section = (title, tools, ...body) => h("section.card", h("header", h("h2", title), tools), body);
// factList shows [name, value] pairs, and leaves out the pairs without a value.
export const factList = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(([, value]) => value || value === 0).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

// heading is the title of a view. trail holds the breadcrumbs above it, as [name, href] pairs.
export function heading(trail, title, ...rest) {
  return h(
    "div.heading",
    h(
      "nav.trail",
      { "aria-label": "Breadcrumbs" },
      trail.map(([name, href]) => h("a", { href }, name)),
    ),
    h("h1", title),
    rest,
  );
}

// findingBox shows a finding's reason, cause and fix.
export function findingBox(f) {
  return h(
    `div.finding.${f.health}`,
    h(
      "p",
      healthIcon(f.health),
      h("strong", f.reason),
      h("span.faint", f.step && `at ${f.step}`, f.since && [f.step && ", ", "for ", liveAge(f.since, "")]),
    ),
    h("dl", h("dt", "Cause"), h("dd", f.cause), f.fix && [h("dt", "Fix"), h("dd", f.fix)]),
  );
}

// labelLinks shows each label as a link that searches the fleet for it. The shard's label is left out, because
// the cluster's page shows the shard separately.
export function labelLinks(set = {}) {
  return Object.entries(set)
    .filter(([key]) => key !== "tideway.dev/shard")
    .map(([key, value]) =>
      h("a.label", { href: buildUrl([], { q: `${key}=${value}` }), tabindex: -1 }, h("span", key + "="), value),
    );
}

// mirrorDelay shows how long the oldest pending change has waited. If no change is pending, it shows the last
// push's delay.
export function mirrorDelay(progress) {
  if (progress.pendingSince) return h("span", liveAge(progress.pendingSince, ""), h("span.faint", " so far"));
  return progress.lastPush?.delaySeconds ? formatDuration(progress.lastPush.delaySeconds) : noValue();
}

export function lastCommit({ lastPush: push }) {
  if (!push) return noValue();
  return h(
    "span.commit",
    h("a.sha", { href: buildUrl(commitPath(push.target, push.commit)) }, push.commit.slice(0, 7)),
    " ",
    liveAge(push.time),
  );
}

// loadingPanel returns an element that shows what load returns, and has a method refresh to load it again. The
// previous content stays visible during a refresh. After a load ends, the next one starts no sooner than a second
// later.
export function loadingPanel(signal, load) {
  const element = h("div.stack", h("p.loading", { role: "status" }, "Loading…"));
  let content = [];
  let busy = false;
  let refreshQueued = false;
  element.refresh = async () => {
    if (busy) {
      refreshQueued = true;
      return;
    }
    busy = true;
    try {
      content = await load();
      setChildren(element, content);
    } catch (error) {
      if (error.status < 500) {
        // The object is gone, or the user may no longer see it, so the previous content must not stay.
        content = [];
        setChildren(element, notice(error.status === 403 ? "Suspended" : "Warning", error.message));
      } else {
        setChildren(element, notice("Failing", `this is not up to date: ${error.message}`), content);
      }
    }
    setTimeout(() => {
      busy = false;
      if (refreshQueued && !signal.aborted) {
        refreshQueued = false;
        element.refresh();
      }
    }, 1000);
  };
  element.refresh();
  return element;
}

// refreshEvery refreshes a loadingPanel at an interval while the tab is visible, until the signal aborts.
function refreshEvery(signal, milliseconds, element) {
  const timer = setInterval(() => {
    if (!document.hidden) element.refresh();
  }, milliseconds);
  signal.addEventListener("abort", () => clearInterval(timer));
}

// refreshOnChange refreshes a loadingPanel when isAffected returns true for the Set of names of the changed clusters.
// It also refreshes every 30 seconds, because no event announces a commit that someone else has pushed to Git.
export function refreshOnChange(signal, isAffected, element) {
  onUpdate(signal, (names) => {
    if (isAffected(names)) element.refresh();
  });
  refreshEvery(signal, 30_000, element);
  return element;
}

// indexedPanel is a loadingPanel for content from the index of the history. load gets a function to pass each answer
// through. While the answers say that the hub is still indexing, the panel refreshes by itself.
export function indexedPanel(signal, load) {
  const watchIndexing = (answer) => {
    if (answer.indexing) setTimeout(() => signal.aborted || element.refresh(), 1000);
    return answer;
  };
  const element = loadingPanel(signal, () => load(watchIndexing));
  return element;
}

// pollingPanel is a loadingPanel that refreshes every five seconds.
// It is for releases and rollouts, which the event stream does not cover.
export function pollingPanel(signal, load) {
  const element = loadingPanel(signal, load);
  refreshEvery(signal, 5000, element);
  return element;
}

export function table(columnNames, rows) {
  const headerCells = columnNames.map((name) => h("th", name));
  const row = (values) => {
    const cells = values.map((value) => h("td", value));
    return h("tr", cells);
  };
  return h("div.scroll", h("table", h("thead", h("tr", headerCells)), h("tbody", rows.map(row))));
}

export const field = (label, control) => h("label.field", h("span", label), control);

// input is a labelled text field whose initial value is values[name].
export function input(label, name, values, attributes = {}) {
  return field(
    label,
    h("input", {
      name,
      value: values[name],
      autocomplete: "off",
      autocapitalize: "off",
      spellcheck: "false",
      ...attributes,
    }),
  );
}

// clusterDatalist returns the <datalist> that suggests cluster names to every input with list="clusters".
export function clusterDatalist(signal) {
  const list = h("datalist", { id: "clusters" });
  const fill = () => {
    if (list.children.length === fleet.clusters.size) return;
    const options = [...fleet.clusters.keys()].sort().map((value) => h("option", { value }));
    setChildren(list, options);
  };
  onUpdate(signal, fill);
  fill();
  return list;
}

// filterForm returns a form that navigates to a path when it is submitted, with its fields as the query.
export function filterForm(segments, buttonText, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    const values = [...new FormData(event.target)].map(([name, value]) => [name, value.trim()]);
    navigate(buildUrl(segments, Object.fromEntries(values)));
  };
  return h("form.filters", { onsubmit }, fields, h("button.primary", buttonText));
}

// withShowMore renders a page of results. If there is a next page, it adds a button that replaces itself with that
// page.
export function withShowMore(page, render, load) {
  const onclick = async ({ target: button }) => {
    button.disabled = true;
    try {
      button.replaceWith(...withShowMore(await load(page.continue), render, load));
    } catch (error) {
      Object.assign(button, { disabled: false, textContent: `${capitalize(error.message)}. Try again` });
    }
  };
  return [...render(page), ...(page.continue ? [h("button.more", { type: "button", onclick }, "Show more")] : [])];
}

// tabs shows a row of links. Each choice is [name, href, isCurrent].
export function tabs(label, choices) {
  return h(
    "nav.tabs",
    { "aria-label": label },
    choices.map(([name, href, current]) => h("a", { href, "aria-current": current && "true" }, name)),
  );
}
