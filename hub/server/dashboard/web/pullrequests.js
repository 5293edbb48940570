// The pull requests and the holds of a target.
import { h } from "./dom.js";
import { formatNumber, formatTime } from "./format.js";

function pullRequestItem(request) {
  const name = `#${request.number}`;
  const remarks = [
    request.state === "Closed" && "closed, but still on the cluster",
    request.reverted && "reverted on the cluster",
    request.conflicting && "conflicts with the branch",
  ].filter(Boolean);
  return h(
    "li",
    /^https?:\/\//.test(request.url)
      ? h("a", { href: request.url, rel: "noreferrer", target: "_blank" }, `${name} ↗`)
      : name,
    request.author && ` by ${request.author}`,
    remarks.length > 0 && [" ", h("strong", remarks.join(", "))],
    h("span.faint", " ", (request.objects ?? []).join(", ")),
  );
}

function holdItem(hold) {
  const resource = [hold.resource, hold.group].filter(Boolean).join(".");
  const name = [hold.namespace, hold.name].filter(Boolean).join("/");
  const state = hold.placed ? ["until ", formatTime(hold.until)] : "not placed yet";
  return h("li", h("code", `${resource} ${name}`), h("span.faint", " ", state));
}

function titledList(title, meaning, items) {
  if (items.length === 0) return null;
  return h("div.objects", h("h3", `${title}: ${formatNumber(items.length)}`), h("p.faint", meaning), h("ul", items));
}

// proposalLists returns the list of a target's pull requests and the list of its holds, unless they are empty.
export function proposalLists(target) {
  return [
    titledList("Pull requests", "The branch does not have these changes.", target.pullRequests.map(pullRequestItem)),
    titledList("Holds", "Flux leaves these alone while their pull requests are open.", target.holds.map(holdItem)),
  ].filter(Boolean);
}
