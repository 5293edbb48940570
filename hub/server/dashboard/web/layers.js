// The layers of a Blueprint as a graph, in which each stands to the right of all that it depends on.
import { h, svg } from "./dom.js";
import { count } from "./format.js";
import { mark } from "./parts.js";

const looks = {
  Ready: "Healthy",
  Failed: "Failing",
  Progressing: "Progressing",
  Deleting: "Progressing",
  Suspended: "Suspended",
  Retired: "Warning",
};
// In rem.
const box = { width: 12, height: 3.4 },
  gap = { x: 3, y: 0.8 };
const rem = (n) => `${n}rem`;

// place gives each a position, and leaves out an edge that a longer path implies.
function place(layers) {
  const placed = new Map(),
    filled = [];
  for (const layer of layers) {
    const needs = (layer.dependsOn ?? []).map((name) => placed.get(name)).filter(Boolean);
    const indirect = new Set(needs.flatMap((other) => [...other.beneath]));
    const column = Math.max(-1, ...needs.map((other) => other.column)) + 1,
      row = (filled[column] = (filled[column] ?? 0) + 1) - 1;
    placed.set(layer.name, {
      ...layer,
      column,
      x: column * (box.width + gap.x),
      y: row * (box.height + gap.y),
      beneath: new Set([...indirect, ...needs]),
      edges: needs.filter((other) => !indirect.has(other)),
    });
  }
  return [...placed.values()];
}

function edge(from, to) {
  const x = from.x + box.width,
    middle = box.height / 2;
  return svg("path", {
    d: `M${x} ${from.y + middle}H${to.x - gap.x}c${gap.x / 2} 0 ${gap.x / 2} ${to.y - from.y} ${gap.x} ${to.y - from.y}`,
  });
}

function node(layer) {
  const look = looks[layer.state] ?? "Waiting",
    needs = layer.dependsOn?.length && `depends on ${layer.dependsOn.join(", ")}`;
  return h(
    `li.layer.${look}`,
    {
      title: [layer.name, needs, layer.revision, layer.message].filter(Boolean).join("\n"),
      style: { left: rem(layer.x), top: rem(layer.y), width: rem(box.width), height: rem(box.height) },
    },
    h("strong", layer.name),
    h("span.badge", mark(look), layer.state, layer.objects && h("span.faint", count(layer.objects, "object"))),
  );
}

export function layerGraph(layers) {
  const nodes = place(layers),
    width = Math.max(...nodes.map((n) => n.x)) + box.width,
    height = Math.max(...nodes.map((n) => n.y)) + box.height;
  return h(
    "div.scroll",
    { tabindex: 0 },
    h(
      "div.layers",
      { style: { width: rem(width), height: rem(height) } },
      svg(
        "svg",
        { viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true" },
        nodes.map((to) => to.edges.map((from) => edge(from, to))),
      ),
      h("ol", { "aria-label": "Layers, in the order in which they come up" }, nodes.map(node)),
    ),
  );
}
