// The activity chart: how many changes were made over time, and with what delay they were committed.
import { queryParams } from "./address.js";
import { get } from "./api.js";
import { h, svg } from "./dom.js";
import { formatCount, formatDuration, formatGap, formatTime } from "./format.js";
import { indexedPanel, refreshOnChange, section, tabs, warningNotices } from "./parts.js";

const spans = { "1h": "1 hour", "24h": "24 hours", "7d": "7 days" };

// barChart draws one bar for each bucket. A bar for a value above zero is at least 4% high, so that it can be seen.
function barChart(className, title, buckets, valueOf, format) {
  const highest = Math.max(...buckets.map(valueOf));
  const bar = (bucket, i) => {
    const value = valueOf(bucket);
    const height = value && Math.max((100 * value) / highest, 4);
    return svg(
      "rect",
      { x: i + 0.12, y: 100 - height, width: 0.76, height },
      svg("title", `${formatTime(bucket.start)}: ${format(value)}`),
    );
  };
  return h(
    `figure.chart.${className}`,
    h("figcaption", h("strong", title), h("span.faint", highest > 0 && `highest: ${format(highest)}`)),
    svg(
      "svg",
      { viewBox: `0 0 ${buckets.length} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
      buckets.map(bar),
    ),
  );
}

// activitySection shows the charts for a cluster or a target, over the time span in the URL's parameter "since".
export function activitySection(signal, targetFilter, isAffected) {
  const requested = queryParams("since").since;
  const since = Object.hasOwn(spans, requested) ? requested : "1h";
  const choices = Object.entries(spans).map(([span, name]) => [
    name,
    `${location.pathname}?since=${span}`,
    span === since,
  ]);
  return section(
    "Activity",
    tabs("Time span", choices),
    refreshOnChange(
      signal,
      isAffected,
      indexedPanel(signal, async (watchIndexing) => {
        const chart = await get(["activity"], { ...targetFilter, since }, signal);
        const { buckets, warnings, gaps = [] } = watchIndexing(chart);
        const changes = (n) => formatCount(n, "change");
        const total = buckets.reduce((sum, bucket) => sum + bucket.changes, 0);
        return [
          warningNotices(warnings),
          barChart("changes", changes(total), buckets, (bucket) => bucket.changes, changes),
          barChart("delay", "Delay until committed", buckets, (bucket) => bucket.delaySeconds, formatDuration),
          h("div.axis.faint", h("span", `${spans[since]} ago`), h("span", "now")),
          gaps.length > 0 && h("p.faint", `${formatCount(gaps.length, "gap")}, the latest from ${formatGap(gaps[0])}`),
        ];
      }),
    ),
  );
}
