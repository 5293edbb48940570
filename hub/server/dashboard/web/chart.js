import { parameters } from "./address.js";
import { get } from "./api.js";
import { h, svg } from "./dom.js";
import { count, duration, moment } from "./format.js";
import { following, panel, section, tabs, warnings } from "./parts.js";

const spans = { "1h": "1 hour", "24h": "24 hours", "7d": "7 days" };

function bars(name, title, buckets, value, say) {
  const most = Math.max(...buckets.map(value));
  const bar = (bucket, i, height = value(bucket) && Math.max((100 * value(bucket)) / most, 4)) =>
    svg(
      "rect",
      { x: i + 0.12, y: 100 - height, width: 0.76, height },
      svg("title", `${moment(bucket.start)}: ${say(value(bucket))}`),
    );
  return h(
    `figure.chart.${name}`,
    h("figcaption", h("strong", title), h("span.faint", most > 0 && `highest: ${say(most)}`)),
    svg(
      "svg",
      { viewBox: `0 0 ${buckets.length} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
      buckets.map((bucket, i) => bar(bucket, i)),
    ),
  );
}

// activity is the chart of changes and delay.
export function activity(signal, choice, concerns) {
  const asked = parameters("since").since,
    since = Object.hasOwn(spans, asked) ? asked : "1h";
  const choices = Object.entries(spans).map(([span, name]) => [
    name,
    `${location.pathname}?since=${span}`,
    span === since,
  ]);
  return section(
    "Activity",
    tabs("Time span", choices),
    following(
      signal,
      concerns,
      panel(signal, async () => {
        const { buckets, warnings: gaps } = await get(["activity"], { ...choice, since }, signal);
        const changes = (n) => count(n, "change"),
          total = buckets.reduce((sum, bucket) => sum + bucket.changes, 0);
        return [
          warnings(gaps),
          bars("changes", changes(total), buckets, (bucket) => bucket.changes, changes),
          bars("delay", "Delay until committed", buckets, (bucket) => bucket.delaySeconds, duration),
          h("div.axis.faint", h("span", `${spans[since]} ago`), h("span", "now")),
        ];
      }),
    ),
  );
}
