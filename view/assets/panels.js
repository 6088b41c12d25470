// The panels above and below the chart: costs, the current line and the selected value.

const HOLES_IN_PANEL = 1000;
const PLACES_SHOWN = 40;
const STATUS_MILLISECONDS = 2500;

const formatOverhead = (overhead) => overhead.toFixed(3);

/** What the counts of `regproof stats` are counts of. */
const COUNT_NOUNS = {
  instructions: "instruction",
  loads: "load",
  stores: "store",
  copies: "copy",
  remats: "remat",
  frame: "frame byte",
};

/** Each allocation's verdict and costs. The second also says how it differs from the first. */
function showCosts(index, entry, chart) {
  const isCompared = entry.sides.length > 1;
  const panels = entry.sides.map((side, at) => {
    const first = at > 0 && entry.sides[0];
    const choose = () => chart.goTo(chart.line, chart.panes[at]);
    const attributes = { class: "file", title: index.files[at] };
    const counts = index.counts.map((name, column) => {
      const count = side.counts[column];
      const noun = name in COUNT_NOUNS ? plural(count, COUNT_NOUNS[name]) : name;
      return html(
        "span",
        {},
        html("b", {}, formatCount(count)),
        ` ${noun}`,
        first && change(count - first.counts[column], formatCount),
      );
    });
    return html(
      "div",
      { class: classes("cost", isCompared && "compared") },
      isCompared
        ? button(attributes, choose, index.files[at])
        : html("span", attributes, index.files[at]),
      html(
        "span",
        { class: "quiet" },
        side.algorithm ? `allocated by ${side.algorithm}` : "as given",
      ),
      html(
        "span",
        { class: side.rule ? "wrong" : "accepted" },
        side.rule ? "✕ wrong" : "✓ accepted",
      ),
      html(
        "span",
        { class: "overhead" },
        "overhead ",
        html("b", {}, formatOverhead(side.overhead)),
        first && change(side.overhead - first.overhead, formatOverhead),
      ),
      jumpButton(
        chart,
        "Costliest block",
        chart.panes[at].costliest,
        (amount) => ` (${formatWeight(amount)})`,
      ),
      first &&
        jumpButton(chart, "Largest difference", chart.differences, (amount) =>
          change(amount, formatWeight),
        ),
      html("div", { class: "figures" }, counts),
    );
  });
  setChildren(byId("costs"), panels);
}

/** A button for the first of `stops`, if there is one. */
function jumpButton(chart, name, stops, describe) {
  if (stops.length === 0) return null;
  const { pane, block, amount } = stops[0];
  const go = () => chart.jump(() => goToBlock(chart, pane, block));
  return button({ class: "jump" }, go, `${name}: ${block.name}`, describe(amount));
}

function change(difference, format) {
  const size = format(Math.abs(difference));
  return (
    size !== format(0) &&
    html(
      "span",
      { class: difference > 0 ? "more" : "less" },
      ` (${difference > 0 ? "+" : "−"}${size})`,
    )
  );
}

/** Brings the panels up to date with the cursor and the selection. */
function showCursor(chart) {
  const { active, row } = chart;
  for (const [at, choice] of document.querySelectorAll("#costs button.file").entries()) {
    choice.setAttribute("aria-pressed", chart.panes[at] === active);
  }
  for (const step of document.querySelectorAll("#faults [aria-current]")) {
    step.removeAttribute("aria-current");
  }
  for (const step of row?.steps ?? []) step.button?.setAttribute("aria-current", "step");
  const text = row && rowText(row, active.story?.source, HOLES_IN_PANEL);
  setChildren(byId("line"), [
    html(
      "p",
      { class: "quiet" },
      row ? situation(active, row) : "Only the other allocation has this line.",
    ),
    text,
    row?.reasons?.map(({ text, row: decided }) =>
      html(
        "p",
        { class: "reason" },
        text,
        decided !== row && [
          " ",
          button(
            {},
            () => chart.jump(() => chart.goTo(decided.line)),
            `at line ${decided.line + 1}`,
          ),
        ],
      ),
    ),
  ]);
  showValue(chart);
}

function situation(pane, { block, index, line }) {
  const pressures = pane.pressures.map(
    ({ name, registers, live }) => `${formatCount(live[index])} ${name} live of ${registers}`,
  );
  const runs = block && `${block.name} ×${formatWeight(block.frequency)}`;
  return [`line ${line + 1}`, runs, block?.depth > 0 && `loop depth ${block.depth}`, ...pressures]
    .filter(Boolean)
    .join(" · ");
}

function showValue(chart) {
  const { story } = chart.active;
  const places = byId("value-places");
  byId("value-steps").hidden = !story;
  if (!story) {
    setChildren(byId("value-name"), [
      html(
        "span",
        { class: "quiet" },
        "Click a value, or press ← or →, to see everywhere it lives.",
      ),
    ]);
  } else {
    const { value, source, counts } = story;
    const tally = Object.entries(counts).map(([kind, count]) => counted(count, kind));
    const facts = [source !== value && `copy of ${source.name}`, ...tally]
      .filter(Boolean)
      .join(" · ");
    setChildren(byId("value-name"), [
      html("b", {}, `${value.name}:${value.type}`),
      html("span", { class: "quiet" }, ` ${facts}`),
    ]);
  }
  // The buttons stay while the selection does, so that one of them can keep the focus.
  if (places.story !== story) setChildren(places, story ? placeButtons(chart, story) : []);
  places.story = story;
}

/** A button for each place of a value, which goes to the next interval there. */
function placeButtons(chart, { source, places }) {
  const { allocation } = chart.active;
  const visit = (location) => {
    const starts = source.intervals.filter((it) => it.location === location).map((it) => it.start);
    const start =
      starts.find((position) => allocation.rowAt(position).line > chart.line) ?? starts[0];
    chart.goTo(allocation.rowAt(start).line);
    chart.active.revealLane(location, source, start);
    chart.draw();
  };
  return [
    html(
      "span",
      { class: "quiet" },
      places.length > 0 ? "lives in" : "No location holds it on every path.",
    ),
    places
      .slice(0, PLACES_SHOWN)
      .map((location) => button(tint(location), () => visit(location), location.name)),
    places.length > PLACES_SHOWN && `and ${formatCount(places.length - PLACES_SHOWN)} more`,
  ];
}

/** Tells a screen reader, and with `isShown` everyone. */
function announce(text, isShown = false) {
  const status = byId("status");
  status.textContent = text;
  status.classList.toggle("shown", isShown);
  clearTimeout(status.timer);
  status.timer = setTimeout(() => status.classList.remove("shown"), STATUS_MILLISECONDS);
}
