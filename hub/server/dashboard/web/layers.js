// Draws the layers of a Blueprint as a graph, with each layer to the right of the layers that it depends on.
import { h, svg } from "./dom.js";
import { formatCount } from "./format.js";
import { healthIcon } from "./parts.js";

// The health, and so the colour and shape, that shows each state of a layer.
const healthOfState = {
  Ready: "Healthy",
  Failed: "Failing",
  Progressing: "Progressing",
  Deleting: "Progressing",
  Suspended: "Suspended",
  Retired: "Warning",
};
// The size of a layer's box and the gaps between boxes, in rem.
const box = { width: 12, height: 3.4 };
const gap = { x: 3, y: 0.8 };
const rem = (n) => `${n}rem`;

// layOut gives each layer a position, and the layers to draw an edge from. A layer must come after its dependencies.
// There is no edge for a dependency that the layer also has through another layer.
function layOut(layers) {
  const placed = new Map();
  const rowsInColumn = [];
  for (const layer of layers) {
    const direct = (layer.dependsOn ?? []).map((name) => placed.get(name)).filter(Boolean);
    const indirect = new Set(direct.flatMap((other) => [...other.allDependencies]));
    const column = Math.max(-1, ...direct.map((other) => other.column)) + 1;
    const row = rowsInColumn[column] ?? 0;
    rowsInColumn[column] = row + 1;
    placed.set(layer.name, {
      ...layer,
      column,
      x: column * (box.width + gap.x),
      y: row * (box.height + gap.y),
      allDependencies: new Set([...indirect, ...direct]),
      edges: direct.filter((other) => !indirect.has(other)),
    });
  }
  return [...placed.values()];
}

// edge draws a horizontal line from one box, which curves to the other box's row in the last gap.
function edge(from, to) {
  const x = from.x + box.width;
  const middle = box.height / 2;
  return svg("path", {
    d: `M${x} ${from.y + middle}H${to.x - gap.x}c${gap.x / 2} 0 ${gap.x / 2} ${to.y - from.y} ${gap.x} ${to.y - from.y}`,
  });
}

function node(layer) {
  const health = healthOfState[layer.state] ?? "Waiting";
  const dependencies = layer.dependsOn?.length && `depends on ${layer.dependsOn.join(", ")}`;
  return h(
    `li.layer.${health}`,
    {
      title: [layer.name, dependencies, layer.revision, layer.message].filter(Boolean).join("\n"),
      style: { left: rem(layer.x), top: rem(layer.y), width: rem(box.width), height: rem(box.height) },
    },
    h("strong", layer.name),
    h(
      "span.badge",
      healthIcon(health),
      layer.state,
      layer.objects && h("span.faint", formatCount(layer.objects, "object")),
    ),
  );
}

export function layerGraph(layers) {
  const nodes = layOut(layers);
  const width = Math.max(...nodes.map((n) => n.x)) + box.width;
  const height = Math.max(...nodes.map((n) => n.y)) + box.height;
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
