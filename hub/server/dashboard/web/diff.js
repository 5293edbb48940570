// Shows the hunks of a unified diff.
import { h } from "./dom.js";

const kinds = { "+": "added", "-": "removed", " ": "same" };

// parseDiff yields each line of a unified diff, with its line numbers on the left and the right side.
// For a gap between hunks, or a remark such as "No newline at end of file", it yields a note.
function* parseDiff(text) {
  let left = 0;
  let right = 0;
  for (const line of text.replace(/\n$/, "").split("\n")) {
    const hunk = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    const kind = kinds[line[0]];
    if (hunk) {
      left = Number(hunk[1]);
      right = Number(hunk[2]);
      if (left > 1) yield { note: "⋯" };
    } else if (kind) {
      const onLeft = kind !== "added";
      const onRight = kind !== "removed";
      yield { kind, sign: line[0], text: line.slice(1), left: onLeft && left, right: onRight && right };
      if (onLeft) left++;
      if (onRight) right++;
    } else {
      yield { note: line.replace(/^\\ /, "") };
    }
  }
}

const code = (line) => (line ? h(`code.${line.kind}`, { "data-sign": line.sign }, line.text) : h("code.absent"));
const lineNumber = (n) => h("span.position", n);
const note = (line) => h("div.note", line.note);

export function unifiedDiff(text) {
  return h(
    "div.diff",
    [...parseDiff(text)].map((line) =>
      line.kind ? [lineNumber(line.left), lineNumber(line.right), code(line)] : note(line),
    ),
  );
}

// sideBySide shows a unified diff in two columns, with names as their titles.
export function sideBySide(text, names) {
  const rows = [];
  // unpaired holds the rows that have a removed line on the left, and still have room for an added line on the right.
  let unpaired = [];
  for (const line of parseDiff(text)) {
    if (line.kind === "removed") {
      const row = [line];
      rows.push(row);
      unpaired.push(row);
    } else if (line.kind === "added" && unpaired.length) {
      const row = unpaired.shift();
      row.push(line);
    } else {
      unpaired = [];
      rows.push([line.kind === "added" ? null : line, line]);
    }
  }
  return h(
    "div.diff.split",
    names.map((name) => h("div.side", name)),
    rows.map(([left, right]) =>
      left && !left.kind ? note(left) : [lineNumber(left?.left), code(left), lineNumber(right?.right), code(right)],
    ),
  );
}

// fileListing shows a whole file with line numbers.
export function fileListing(text) {
  return h(
    "div.diff.whole",
    text
      .replace(/\n$/, "")
      .split("\n")
      .map((line, i) => [lineNumber(i + 1), h("code", line)]),
  );
}
