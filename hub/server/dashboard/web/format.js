// Formats numberFormat, times and names for display.
import { h } from "./dom.js";
import { now } from "./live.js";

const numberFormat = new Intl.NumberFormat("en");
const timeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

export const formatNumber = (n) => numberFormat.format(n);
export const formatCount = (n, noun) => `${formatNumber(n)} ${noun}${n === 1 ? "" : "s"}`;
export const formatTime = (time) => timeFormat.format(new Date(time));
export const formatGap = (gap) => `${formatTime(gap.from)} to ${gap.to ? formatTime(gap.to) : "now"} (${gap.reason})`;
export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const objectName = (ref) => (ref.namespace ? `${ref.namespace}/${ref.name}` : ref.name);

// formatDuration shows a duration in one unit. It uses days from two days on, and hours from two hours on.
export function formatDuration(seconds) {
  if (seconds < 10 && !Number.isInteger(seconds)) return `${Math.max(seconds, 0.1).toFixed(1)} s`;
  if (seconds >= 2 * 86_400) return `${Math.floor(seconds / 86_400)} d`;
  if (seconds >= 2 * 3_600) return `${Math.floor(seconds / 3_600)} h`;
  if (seconds >= 60) return `${Math.floor(seconds / 60)} min`;
  return `${Math.floor(seconds)} s`;
}

const elapsed = (time) => formatDuration(Math.max(Math.floor((now() - time) / 1000), 0));

// liveAge returns an element that shows how long ago a time was, with the exact time as its tooltip.
// The timer below updates every such element from its properties `at` and `suffix`.
export function liveAge(time, suffix = " ago") {
  const at = new Date(time).getTime();
  const onpointerenter = (event) => {
    event.target.title = formatTime(at);
  };
  const element = h("time.age", { onpointerenter }, elapsed(at) + suffix);
  return Object.assign(element, { at, suffix });
}

setInterval(() => {
  for (const element of document.querySelectorAll("time.age")) {
    const text = elapsed(element.at) + element.suffix;
    if (element.firstChild.data !== text) element.firstChild.data = text;
  }
}, 1000);
