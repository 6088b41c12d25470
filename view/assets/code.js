// One row of code: its loops, its text, a note on what it does, and the pressure there.

/** How many of a row's holes the chart shows. The panel below it shows more. */
const HOLES_IN_CHART = 48;
const LOOPS_DRAWN = 6;
const NOTES_SHOWN = 4;
/** The room that a cut line keeps after the selected value, for its location. */
const PICKED_MARGIN = 90;
/** Where the line for the number of registers stands in a pressure cell, as in chart.css. */
const LIMIT_PERCENT = 60;

/** The text of `row`. `source` is that of the selected value, if there is one. */
function rowText(row, source, most) {
  const { texts, holes, kind } = row.template;
  const byHole = new Map(mentions(row).map((mention) => [mention.hole, mention]));
  const opcodeAt = kind === "inst" ? opcodePlace(texts) : -1;
  const parts = [];
  for (let hole = 0; hole <= Math.min(holes.length, most); hole++) {
    if (hole === opcodeAt) parts.push(withOpcode(texts[hole], hole === 0));
    else parts.push(kind === "header" ? texts[hole] : syntax(texts[hole]));
    if (hole < holes.length)
      parts.push(
        hole < most ? token(row.things[hole], holes[hole], byHole.get(hole), source) : "…",
      );
  }
  return html("span", { class: "text" }, parts);
}

const syntax = (text) => text !== "" && html("span", { class: "syntax" }, text);

/** Matches up to the ` = ` after an instruction's outputs, and not up to one in a quoted name. */
const OUTPUTS = /^(?:[^"]|"(?:[^"\\]|\\.)*")*? = /s;

/** Which of an instruction's texts has its opcode: the first, or the one that ends its outputs. */
const opcodePlace = (texts) =>
  texts[0] === "" ? texts.findIndex((text) => OUTPUTS.test(text)) : 0;

function withOpcode(text, isFirst) {
  const start = isFirst ? 0 : OUTPUTS.exec(text)[0].length;
  const [opcode] = /^"[^"]*"|^[^ ]*/.exec(text.slice(start));
  return [
    syntax(text.slice(0, start)),
    html("span", { class: "opcode" }, opcode),
    syntax(text.slice(start + opcode.length)),
  ];
}

function token(thing, { names, isHidden }, mention, source) {
  if (isHidden) return null;
  if (names === "block") return blockToken(thing);
  if (names === "location") return html("span", tint(thing, "place"), thing.name);
  return valueToken(thing, source, isDefinition(mention) && "defines", misses(mention) && "misses");
}

const blockToken = ({ name }) => html("span", { "data-block": name }, name);

function valueToken(value, source, ...names) {
  return html(
    "span",
    { class: classes(value.source === source && "picked", ...names), "data-value": value.name },
    value.name,
  );
}

/** What the text of `row` does not say. */
function rowNote(row, source) {
  const { kind, marks } = row.template;
  if (kind === "block") return blockNote(row.block);
  if (kind !== "moves") return marks.join(", ");
  return movesOf(row)
    .slice(0, NOTES_SHOWN)
    .map(({ kind, carried }, index) => {
      const named = (interval) => [
        " ",
        valueToken(interval.value, source),
        withShare(interval, ""),
      ];
      return [index > 0 && ", ", kind, carried.slice(0, NOTES_SHOWN).map(named)];
    });
}

const reasonText = (row) => row.reasons.map(({ text }) => text).join("; ");

/** Shifts each text in `lines` that is cut before the selected value, so that the value shows. */
function revealPicked(lines) {
  const texts = [...lines.querySelectorAll(".text:not(.shifted):has(.picked)")];
  // All are measured before any is changed, so that the page is laid out once.
  const overhangs = texts.map((text) => {
    const [box, picked] = [text, text.querySelector(".picked")].map((it) =>
      it.getBoundingClientRect(),
    );
    if (text.scrollWidth <= text.clientWidth) return 0;
    return picked.right + Math.min(PICKED_MARGIN, box.width / 2) - box.right;
  });
  for (const [at, text] of texts.entries()) {
    if (overhangs[at] <= 0) continue;
    text.classList.add("shifted");
    text.style.textIndent = `${-overhangs[at]}px`;
  }
}

function blockNote({ depth, isHeader, isReachable, predecessors }) {
  const from = predecessors.slice(0, NOTES_SHOWN).map(blockToken);
  if (predecessors.length > NOTES_SHOWN)
    from.push(`${formatCount(predecessors.length - NOTES_SHOWN)} more`);
  const notes = [
    !isReachable && "unreachable",
    isHeader ? `loop header, depth ${depth}` : depth > LOOPS_DRAWN && `depth ${depth}`,
    from.length > 0 && ["from ", joined(from, ", ")],
  ];
  return joined(notes.filter(Boolean), " · ");
}

/** A line for each loop around `row`. The innermost one starts at its header. */
function loopLines(row, width) {
  const depth = Math.min(row.block?.depth ?? 0, LOOPS_DRAWN);
  const opens = row.block?.isHeader && row.block.first === row;
  const lines = Array.from({ length: depth }, (_, at) =>
    html("i", { class: opens && at === depth - 1 && "opens" }),
  );
  return html("span", { class: "loops", style: `width:${width}px` }, lines);
}

const stepNumber = (step) => step.number && html("span", { class: "number" }, step.number);

/** The cells of `pane` in one line, where `row` is null if the line is blank on this side. */
function rowCells(pane, row) {
  const { whole, code, pressure, gutter } = pane.geometry;
  const source = pane.story?.source;
  const traits = row
    ? [row.template.kind, ...row.template.marks, row.steps?.some((step) => step.number) && "blamed"]
    : ["blank"];
  const band = html("div", {
    class: classes("band", ...traits, whole.left > 0 && "second"),
    style: spanStyle(whole),
    role: "presentation",
  });
  const cell = (attributes, ...children) =>
    html("div", { role: "gridcell", ...attributes }, ...children);
  if (!row) return [band, cell({ "aria-label": "nothing on this side", style: spanStyle(code) })];
  const note = rowNote(row, source);
  return [
    band,
    cell(
      {
        class: classes(
          "code",
          row.template.kind,
          row.block?.isReachable === false && "unreachable",
          row.template.marks.includes("dropped") && "dropped",
        ),
        style: spanStyle(code),
      },
      loopLines(row, gutter),
      rowText(row, source, HOLES_IN_CHART),
      row.template.kind === "block" && blockWeight(row.block, pane.mostCost),
      row.reasons && html("span", { class: "why", title: reasonText(row) }, reasonText(row)),
      note.length > 0 && html("span", { class: "note" }, note),
      row.steps &&
        html("span", { class: "steps" }, row.steps.slice(0, NOTES_SHOWN).map(stepNumber)),
    ),
    pane.pressures.map(({ name, registers, live }, index) => {
      const count = live[row.index];
      return cell(
        {
          class: classes("pressure", count > registers && "over"),
          style: `${spanStyle(pressure[index])};--share:${(LIMIT_PERCENT * count) / registers}%`,
          "aria-label": `${count} live of ${registers} ${name}`,
        },
        count > 0 && count,
      );
    }),
  ];
}
