// What several views have in common.
import { address, commitPath, navigate } from "./address.js";
import { arrange, h } from "./dom.js";
import { age, duration, sentence } from "./format.js";
import { fleet, onUpdate } from "./live.js";

// A state has a shape and a word, beside its colour.
export const mark = (health) => h(`i.mark.${health}`);
export const badge = (health) => h(`span.badge.${health}`, mark(health), health);

export const none = () => h("span.faint", "–");
export const empty = (title, ...help) => h("div.empty", h("h2", title), h("p", help));
export const notice = (health, text) => h(`p.notice.${health}`, mark(health), h("span", sentence(text)));
export const warnings = (texts) => texts.map((text) => notice("Warning", text));
export const section = (title, tools, ...body) => h("section.card", h("header", h("h2", title), tools), body);
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(([, value]) => value || value === 0).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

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

export function finding(f) {
  return h(
    `div.finding.${f.health}`,
    h(
      "p",
      mark(f.health),
      h("strong", f.reason),
      h("span.faint", f.step && `at ${f.step}`, f.since && [f.step && ", ", "for ", age(f.since, "")]),
    ),
    h("dl", h("dt", "Cause"), h("dd", f.cause), f.fix && [h("dt", "Fix"), h("dd", f.fix)]),
  );
}

// The shard is a fact of its own.
export function labels(set = {}) {
  return Object.entries(set)
    .filter(([key]) => key !== "tideway.dev/shard")
    .map(([key, value]) =>
      h("a.label", { href: address([], { q: `${key}=${value}` }), tabindex: -1 }, h("span", key + "="), value),
    );
}

// delay is how long the oldest pending change has waited or, with none, how long the last push took.
export function delay(progress) {
  if (progress.pendingSince) return h("span", age(progress.pendingSince, ""), h("span.faint", " so far"));
  return progress.lastPush?.delaySeconds ? duration(progress.lastPush.delaySeconds) : none();
}

export function lastCommit({ lastPush: push }) {
  if (!push) return none();
  return h(
    "span.commit",
    h("a.sha", { href: address(commitPath(push.target, push.commit)) }, push.commit.slice(0, 7)),
    " ",
    age(push.time),
  );
}

// panel shows what load returns. It keeps the last of that while it loads again, and says if that fails.
export function panel(signal, load) {
  const element = h("div.stack", h("p.loading", { role: "status" }, "Loading…"));
  let shown = [],
    running = false,
    again = false;
  element.refresh = async () => {
    if (running) return void (again = true);
    running = true;
    try {
      arrange(element, (shown = await load()));
    } catch (error) {
      // What may no longer be seen does not stay.
      if (error.status < 500)
        arrange(element, (shown = []), notice(error.status === 403 ? "Suspended" : "Warning", error.message));
      else arrange(element, notice("Failing", `this is not up to date: ${error.message}`), shown);
    }
    setTimeout(() => {
      running = false;
      if (again && !signal.aborted) (again = false), element.refresh();
    }, 1000);
  };
  element.refresh();
  return element;
}

// following refreshes a panel when a cluster that concerns it changes, and now and then for what others push.
export function following(signal, concerns, element) {
  onUpdate(signal, (names) => concerns(names) && element.refresh());
  const timer = setInterval(() => document.hidden || element.refresh(), 30_000);
  signal.addEventListener("abort", () => clearInterval(timer));
  return element;
}

// polled is a panel for what the event stream, which is about the mirror, does not tell.
export function polled(signal, load) {
  const element = panel(signal, load),
    timer = setInterval(() => document.hidden || element.refresh(), 5000);
  signal.addEventListener("abort", () => clearInterval(timer));
  return element;
}

export const table = (names, rows) =>
  h(
    "div.scroll",
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          names.map((name) => h("th", name)),
        ),
      ),
      h(
        "tbody",
        rows.map((cells) =>
          h(
            "tr",
            cells.map((cell) => h("td", cell)),
          ),
        ),
      ),
    ),
  );

export const field = (label, control) => h("label.field", h("span", label), control);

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

// clusterNames is the list for inputs with list="clusters".
export function clusterNames(signal) {
  const list = h("datalist", { id: "clusters" });
  const fill = () =>
    list.children.length === fleet.clusters.size ||
    arrange(
      list,
      [...fleet.clusters.keys()].sort().map((value) => h("option", { value })),
    );
  onUpdate(signal, fill);
  fill();
  return list;
}

// filters is a form that puts its fields into the address.
export function filters(segments, action, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    navigate(
      address(
        segments,
        Object.fromEntries([...new FormData(event.target)].map(([name, value]) => [name, value.trim()])),
      ),
    );
  };
  return h("form.filters", { onsubmit }, fields, h("button.primary", action));
}

// paged adds a button for the next page, if there is one.
export function paged(page, render, load) {
  const onclick = async ({ target: button }) => {
    button.disabled = true;
    try {
      button.replaceWith(...paged(await load(page.continue), render, load));
    } catch (error) {
      Object.assign(button, { disabled: false, textContent: `${sentence(error.message)}. Try again` });
    }
  };
  return [...render(page), ...(page.continue ? [h("button.more", { type: "button", onclick }, "Show more")] : [])];
}

export function tabs(label, choices) {
  return h(
    "nav.tabs",
    { "aria-label": label },
    choices.map(([name, href, current]) => h("a", { href, "aria-current": current && "true" }, name)),
  );
}
