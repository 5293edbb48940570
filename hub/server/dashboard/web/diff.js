// Shows the hunks of a unified diff.
import { h } from "./dom.js";

const kinds = { "+": "added", "-": "removed", " ": "same" };

function* lines(text) {
  let left = 0,
    right = 0;
  for (const line of text.replace(/\n$/, "").split("\n")) {
    const hunk = line.match(/^@@ -(\d+)\S* \+(\d+)/),
      kind = kinds[line[0]];
    if (hunk) {
      [left, right] = [Number(hunk[1]), Number(hunk[2])];
      if (left > 1) yield { note: "⋯" };
    } else if (kind) {
      yield {
        kind,
        sign: line[0],
        text: line.slice(1),
        left: kind !== "added" && left++,
        right: kind !== "removed" && right++,
      };
    } else {
      yield { note: line.replace(/^\\ /, "") };
    }
  }
}

const code = (line) => (line ? h(`code.${line.kind}`, { "data-sign": line.sign }, line.text) : h("code.absent"));
const position = (n) => h("span.position", n);
const note = (line) => h("div.note", line.note);

export function unified(text) {
  return h(
    "div.diff",
    [...lines(text)].map((line) => (line.kind ? [position(line.left), position(line.right), code(line)] : note(line))),
  );
}

export function sideBySide(text, names) {
  const rows = [];
  // A removed line waits here for an added one to stand beside it.
  let unpaired = [];
  for (const line of lines(text)) {
    if (line.kind === "removed") unpaired.push(rows[rows.push([line]) - 1]);
    else if (line.kind === "added" && unpaired.length) unpaired.shift().push(line);
    else (unpaired = []), rows.push([line.kind === "added" ? null : line, line]);
  }
  return h(
    "div.diff.split",
    names.map((name) => h("div.side", name)),
    rows.map(([left, right]) =>
      left && !left.kind ? note(left) : [position(left?.left), code(left), position(right?.right), code(right)],
    ),
  );
}

export function listing(text) {
  return h(
    "div.diff.whole",
    text
      .replace(/\n$/, "")
      .split("\n")
      .map((line, i) => [position(i + 1), h("code", line)]),
  );
}
