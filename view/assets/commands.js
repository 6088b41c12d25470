// What the keys do. The list of keys on the page is made from this table.

/**
 * Each command is run with the page and the key's position in `keys`. One that is `inChart` gives
 * the chart the focus, and leaves its keys to the list and the line's panel while those have it.
 */
const COMMANDS = [
  {
    keys: ["ArrowUp", "ArrowDown", "PageUp", "PageDown", "Home", "End"],
    does: "Move the cursor",
    inChart: true,
    run: moveCursor,
  },
  {
    keys: ["ArrowLeft", "ArrowRight"],
    does: "Select the previous or next value of the line",
    inChart: true,
    run: stepInLine,
  },
  {
    keys: ["Shift+ArrowLeft", "Shift+ArrowRight"],
    does: "Scroll the lanes",
    inChart: true,
    run: scrollLanes,
  },
  { keys: ["p", "n"], does: "Previous or next use or move of the selected value", run: stepValue },
  { keys: ["d"], does: "Definition of the selected value", run: goToDefinition },
  { keys: ["Escape"], does: "Select nothing", run: deselect },
  {
    keys: ["[", "]"],
    does: "Previous or next block",
    run: seeker("block", (row) => row.template.kind === "block"),
  },
  {
    keys: ["S", "s"],
    does: "Previous or next spill, reload or operand in a slot",
    run: seeker("load or store", touchesMemory),
  },
  {
    keys: ["C", "c"],
    does: "Previous or next call or safepoint",
    run: seeker("call or safepoint", ({ template }) =>
      template.marks.some((mark) => mark === "call" || mark === "safepoint"),
    ),
  },
  {
    keys: ["f", "F"],
    does: "Along the fault's path: back to the cause, or on to the read",
    run: stepPath,
  },
  { keys: ["E", "e"], does: "Previous or next fault", run: stepFault },
  { keys: ["H", "h"], does: "The blocks by their cost, from the costliest", run: stepCostliest },
  {
    keys: ["X", "x"],
    does: "The blocks by how much two allocations differ there, from the largest",
    run: stepDifference,
  },
  { keys: ["o"], does: "The other allocation, when there are two", run: switchSide },
  { keys: ["/"], does: "Find a value, a block or a function", run: () => byId("search").select() },
  { keys: ["l"], does: "Show or hide the list of functions", run: (page) => page.toggleList() },
  {
    keys: ["v"],
    does: "A lane for each location, or for each value",
    run: (page) => page.toggleLanes(),
  },
  {
    keys: ["z"],
    does: "Lanes wide enough for every name, or as many as fit",
    run: (page) => page.toggleZoom(),
  },
  { keys: ["t"], does: "Light or dark", run: (page) => page.toggleTheme() },
  { keys: ["?"], does: "This list", run: () => byId("help").showModal() },
];

const KEY_SIGNS = {
  ArrowUp: "↑",
  ArrowDown: "↓",
  ArrowLeft: "←",
  ArrowRight: "→",
  PageUp: "PgUp",
  PageDown: "PgDn",
  Escape: "Esc",
};
const LANES_PER_STEP = 4;

function listKeys() {
  const sign = (key) =>
    html(
      "kbd",
      {},
      key
        .split("+")
        .map((part) => KEY_SIGNS[part] ?? part)
        .join(" "),
    );
  setChildren(
    byId("keys"),
    COMMANDS.map(({ keys, does }) => [html("dt", {}, keys.map(sign)), html("dd", {}, does)]),
  );
}

function runKey(page, event) {
  const isTyping = event.target.matches("input, select") || byId("help").open;
  // On many keyboards the brackets need AltGr, which Windows reports as Ctrl and Alt.
  const isShortcut =
    (event.ctrlKey || event.altKey || event.metaKey) && !event.getModifierState("AltGraph");
  if (isTyping || isShortcut || event.defaultPrevented) return;
  const key = event.shiftKey && event.key.length > 1 ? `Shift+${event.key}` : event.key;
  const command = COMMANDS.find(({ keys }) => keys.includes(key));
  if (!command || (command.inChart && event.target.matches("#list, #line"))) return;
  event.preventDefault();
  if (command.inChart) page.chart.element.focus();
  command.run(page, command.keys.indexOf(key), key);
}

function moveCursor({ chart }, _, key) {
  const line = chart.scroller.lineAfter(key, chart.line);
  if (key.startsWith("Page"))
    chart.scroller.scrollTo(chart.scroller.top + (line - chart.line) * LINE_HEIGHT);
  chart.goTo(line);
}

function scrollLanes({ chart }, isForward) {
  chart.scrollLanes((isForward ? 1 : -1) * LANES_PER_STEP * chart.active.laneWidth);
}

function stepInLine({ chart }, isForward) {
  const values = chart.row ? valuesOf(chart.row) : [];
  if (values.length === 0) return announce("This line has no value", true);
  const at = values.indexOf(chart.active.story?.value);
  const value = values.at(isForward ? (at + 1) % values.length : Math.max(at, 0) - 1);
  chart.select(value.name);
  chart.goTo(chart.line);
  announce(
    `${value.name} lives in ${chart.active.story.places
      .slice(0, PLACES_SHOWN)
      .map(({ name }) => name)
      .join(", ")}`,
  );
}

/** The first of `rows` after the cursor, or the last before it, going round at the ends. */
function nextRow(chart, rows, isForward) {
  if (isForward) return rows.find((row) => row.line > chart.line) ?? rows[0];
  return rows.findLast((row) => row.line < chart.line) ?? rows.at(-1);
}

function stepValue({ chart }, isForward) {
  const { story } = chart.active;
  if (!story) return announce("No value is selected", true);
  const row = nextRow(chart, story.rows, isForward);
  chart.goTo(row.line);
  announce(`${story.value.name}: line ${story.rows.indexOf(row) + 1} of ${story.rows.length}`);
}

function goToDefinition({ chart }) {
  const { story } = chart.active;
  if (story) chart.goTo(story.definition.line);
  else announce("No value is selected", true);
}

function deselect({ chart }) {
  chart.select(null);
  chart.update();
}

/** A command that goes to the next or previous row that passes `test`. */
function seeker(noun, test) {
  return ({ chart }, isForward) => {
    const row = nextRow(chart, chart.active.allocation.rows.filter(test), isForward);
    if (row) chart.goTo(row.line);
    else announce(`There is no ${noun}`, true);
  };
}

function switchSide({ chart }) {
  chart.goTo(
    chart.line,
    chart.panes.find((pane) => pane !== chart.active),
  );
}
