import { h } from "./dom.js";
import { now } from "./live.js";

const numbers = new Intl.NumberFormat("en");
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

export const number = (n) => numbers.format(n);
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const moment = (time) => moments.format(new Date(time));
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const objectName = (ref) => (ref.namespace ? `${ref.namespace}/${ref.name}` : ref.name);

export function duration(seconds) {
  if (seconds < 10 && !Number.isInteger(seconds)) return `${Math.max(seconds, 0.1).toFixed(1)} s`;
  const [size, unit] = [
    [86_400, "d"],
    [3_600, "h"],
    [60, "min"],
  ].find(([size]) => seconds >= size * (size === 60 ? 1 : 2)) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

const elapsed = (time) => duration(Math.max(Math.floor((now() - time) / 1000), 0));

// age makes an element that keeps telling how long ago something was.
export function age(time, suffix = " ago") {
  const at = new Date(time).getTime();
  return Object.assign(
    h("time.age", { onpointerenter: (event) => (event.target.title = moment(at)) }, elapsed(at) + suffix),
    { at, suffix },
  );
}

setInterval(() => {
  for (const element of document.querySelectorAll("time.age")) {
    const text = elapsed(element.at) + element.suffix;
    if (element.firstChild.data !== text) element.firstChild.data = text;
  }
}, 1000);
