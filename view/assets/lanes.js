// Draws the lanes of one pane, as far as they are in view.

const LINE_HEIGHT = 22;
/** The height of a position. */
const HALF = LINE_HEIGHT / 2;
/** Whatever lies further out of view than this is cut short, since long shapes are slow to paint. */
const MARGIN = 60;
/** Where a value is in several places, each bar in its lane leaves this much of the last in sight. */
const SLIVER = 4;
const LANE_CHARACTER = 5.75;
/** The height of the lanes' heads, and of the line at their top that names groups of them. */
const HEAD_HEIGHT = 50;
const GROUP_HEIGHT = 14;

/** What is in view of a pane's lanes, and where. */
class LaneView {
  constructor(pane, scroller) {
    const { allocation, layout, laneWidth, scrolled, story } = pane;
    Object.assign(this, {
      allocation,
      layout,
      laneWidth,
      scrolled,
      scroller,
      source: story?.source,
    });
    this.width = pane.geometry.lanes.width;
    this.firstLane = Math.floor(scrolled / laneWidth);
    this.lanes = layout.lanes.slice(this.firstLane, Math.ceil((scrolled + this.width) / laneWidth));
    const [first, end] = scroller.range.map((line) =>
      firstIndex(allocation.rows, (row) => row.line >= line),
    );
    this.rows = allocation.rows.slice(first, end);
    // An interval may span the view without a row in it, across blank lines.
    [this.start, this.end] = [2 * first - 1, 2 * end + 1];
  }

  /** The middle of a lane. */
  x(lane) {
    return clamp((lane + 0.5) * this.laneWidth - this.scrolled, -MARGIN, this.width + MARGIN);
  }

  /** The top of a position. */
  y(position) {
    const y = this.scroller.y(this.allocation.rowAt(position).line) + (position % 2) * HALF;
    return clamp(y, -MARGIN, this.scroller.height + MARGIN);
  }

  middle(position) {
    return this.y(position) + HALF / 2;
  }

  /** The sides of a shape in a lane, which lies on `depth` others. */
  box(lane, depth = 0) {
    const width = this.laneWidth - 3 - Math.min(depth * SLIVER, this.laneWidth / 2);
    const x = this.x(lane) - (this.laneWidth - 3) / 2;
    return { x, width, centre: x + width / 2 };
  }

  /** Whether `name` can be written across `width`. If not, it is written downward. */
  fits(name, width) {
    return name.length * LANE_CHARACTER <= width - 1;
  }

  shows(lane) {
    return lane >= this.firstLane && lane < this.firstLane + this.lanes.length;
  }

  /** A group in the colour of `location`, which a click takes for `value`. */
  group(value, location, ...children) {
    const isChosen = value && value.source === this.source;
    return svg(
      "g",
      { ...tint(location, isChosen && "chosen"), "data-value": value?.name },
      children,
    );
  }
}

function drawLanes(pane, scroller) {
  const view = new LaneView(pane, scroller);
  const marks = view.rows
    .flatMap((row) => marksOf(view, row))
    .filter((mark) => view.shows(mark.lane));
  const taken = new Map(marks.map((mark) => [`${mark.lane} ${mark.position}`, mark]));
  const attributes = {
    class: classes("lanes", view.source && "has-choice"),
    style: spanStyle(pane.geometry.lanes),
    "aria-hidden": true,
  };
  return svg(
    "svg",
    attributes,
    view.lanes.map((lane, index) => drawLane(view, lane, view.firstLane + index, taken)),
    view.layout.isByLocation &&
      view.rows.map((row) => [
        drawClobbers(view, row),
        movesOf(row).map((move) => drawMove(view, row, move)),
      ]),
    [...taken.values()].map((mark) => drawMark(view, mark)),
    view.allocation.fault && drawPath(view, view.allocation.fault),
  );
}

/** The mentions of `row` that have a place in a lane. A phi or a part is defined wherever it is. */
function marksOf(view, row) {
  const placed = mentions(row).flatMap((mention) => {
    const { role, value, location, position } = mention;
    if (role !== "renaming") return location && role !== "to" ? mention : [];
    return intervalsAt(value, position)
      .filter(({ share }) => !share)
      .map((interval) => ({ ...mention, location: interval.location }));
  });
  return placed.map((mark) => ({
    ...mark,
    lane: view.layout.find(mark.location, mark.value, mark.position),
  }));
}

function drawLane(view, lane, index, taken) {
  const { start, end, source, layout } = view;
  const x = view.x(index);
  const opensGroup = index > 0 && layout.lanes[index - 1].group !== lane.group;
  let intervals = lane.intervals.within(start, end);
  if (lane.location?.kind === "constant" && source) {
    intervals = source.intervals.filter(
      (it) => it.location.kind === "constant" && it.start < end && it.end > start,
    );
  }
  // Where values share a location, the selected one goes on top.
  const depth = (interval) => layout.depths?.get(interval) ?? interval.value === source;
  intervals.sort((a, b) => depth(a) - depth(b));
  const isCrowded = (one) =>
    layout.isByLocation &&
    one.share &&
    intervals.some((other) => !other.share && other.start < one.end && one.start < other.end);
  return [
    svg("path", { class: "guide", d: `M${Math.round(x) + 0.5} 0V${view.scroller.height}` }),
    opensGroup &&
      svg("path", { class: "divider", d: `M${x - view.laneWidth / 2} 0V${view.scroller.height}` }),
    lane.live?.within(start, end).map((range) =>
      svg("path", {
        class: "life",
        d: `M${x} ${view.y(range.start)}V${view.y(range.end - 1) + HALF}`,
      }),
    ),
    intervals.filter((it) => !isCrowded(it)).map((it) => drawInterval(view, it, index, taken)),
    intervals.filter(isCrowded).map((it) => drawSliver(view, it, index)),
    lane.live?.within(start, end).map((range) => drawResumption(view, range, index, taken)),
  ];
}

/** Names the value of a live range that starts with a block, and not with a definition. */
function drawResumption(view, { value, start }, lane, taken) {
  const { width, centre } = view.box(lane);
  const isNamed = taken.has(`${lane} ${start}`) || !view.fits(value.name, width);
  return (
    start % 2 === 0 &&
    !isNamed &&
    svg("text", { class: "resumed", x: centre, y: view.middle(start) }, value.name)
  );
}

function drawInterval(view, interval, lane, taken) {
  const { value, location, start, end } = interval;
  const { x, width, centre } = view.box(lane, view.layout.depths?.get(interval));
  const [top, bottom] = [view.y(start) + 0.5, view.y(end - 1) + HALF - 0.5];
  const name = view.layout.isByLocation ? value.name : location.name;
  const length = view.fits(name, width) ? 1 : Math.ceil((name.length * LANE_CHARACTER) / HALF);
  const labelAt = labelPosition(view, interval, lane, taken, length);
  const labelY = labelAt !== null && view.y(labelAt) + (length * HALF) / 2;
  return view.group(
    value,
    location,
    svg("title", {}, withShare(interval, `${value.name} in ${location.name}`)),
    svg("rect", {
      class: classes("bar", interval.share && "share"),
      x,
      y: top,
      width,
      height: Math.max(0, bottom - top),
      rx: 3,
    }),
    labelAt !== null &&
      svg(
        "text",
        { class: classes("label", length > 1 && "downward"), x: centre, y: labelY },
        name,
      ),
  );
}

/** A share that would hide the value which a read of its location finds keeps to the lane's edge. */
function drawSliver(view, interval, lane) {
  const { value, location, start, end } = interval;
  const { x, width } = view.box(lane);
  const [top, bottom] = [view.y(start) + 0.5, view.y(end - 1) + HALF - 0.5];
  const height = Math.max(0, bottom - top);
  return view.group(
    value,
    location,
    svg("title", {}, withShare(interval, `${value.name} in ${location.name}`)),
    svg("rect", { class: "bar share", x: x + 0.8 * width, y: top, width: 0.2 * width, height }),
  );
}

/** The first `length` free positions in view of `interval`, unless its definition names it there. */
function labelPosition(view, { value, start, end }, lane, taken, length) {
  const [first, last] = [Math.max(start, view.start + 1), Math.min(end, view.end - 1)];
  let [found, run] = [null, 0];
  for (let position = first; position < last; position++) {
    const mark = taken.get(`${lane} ${position}`);
    if (mark?.value === value && isDefinition(mark) && view.layout.isByLocation && length === 1)
      return null;
    run = mark || view.y(position) < 0 ? 0 : run + 1;
    // Arrows cross the lanes at even positions.
    const suits = length > 1 || position % 2 === 1 || position === last - 1;
    if (run >= length && suits) found ??= position - length + 1;
  }
  return found;
}

function drawMark(view, mark) {
  const { role, value, location, position, lane } = mark;
  const { x, width, centre } = view.box(lane);
  const [top, y] = [view.y(position), view.middle(position)];
  if (misses(mark)) {
    const cross = svg("path", { d: `M${centre - 2} ${y - 2}l4 4m0-4l-4 4` });
    return svg("g", { class: "missed" }, svg("circle", { cx: centre, cy: y, r: 5.5 }), cross);
  }
  if (role === "temp") {
    const box = svg("rect", {
      class: "temp",
      x: x + 0.5,
      y: top + 1,
      width: width - 1,
      height: (2 - (position % 2)) * HALF - 2,
      rx: 3,
    });
    return view.group(
      null,
      location,
      box,
      position % 2 === 0 &&
        view.fits("tmp", width) &&
        svg("text", { x: centre, y: top + HALF }, "tmp"),
    );
  }
  if (isDefinition(mark)) {
    const box = svg("rect", { class: "defined", x, y: top, width, height: HALF, rx: 3 });
    return view.group(
      value,
      location,
      box,
      view.fits(value.name, width) && svg("text", { x: centre, y }, value.name),
    );
  }
  const shape =
    role === "root"
      ? svg("path", { class: "root", d: `M${centre} ${y - 4}l4 4-4 4-4-4z` })
      : svg("circle", { class: "read", cx: centre, cy: y, r: role === "from" ? 2 : 3 });
  return view.group(value ?? heldIn(location, position)[0], location, shape);
}

function drawClobbers(view, row) {
  const position = 2 * row.index + 1;
  const isEmpty = (location) => heldIn(location, position).length === 0;
  const lanes = row.template.destroyed
    .filter(isEmpty)
    .map((location) => view.layout.find(location));
  const crosses = lanes
    .filter((lane) => view.shows(lane))
    .map((lane) => `M${view.x(lane) - 2.5} ${view.middle(position) - 2.5}l5 5m0-5l-5 5`);
  return crosses.length > 0 && svg("path", { class: "destroyed", d: crosses.join("") });
}

function drawMove(view, row, { from, to, values }) {
  const [start, end] = [from, to].map((location) => view.x(view.layout.find(location)));
  if (start === end && (start < 0 || start > view.width)) return null;
  const y = view.y(2 * row.index) + HALF / 2 - 1;
  const value = values.find((it) => it === view.source) ?? values[0];
  return view.group(
    value,
    to,
    svg("path", { class: "move", d: `M${start} ${y}H${end}v6m-3-3l3 3 3-3` }),
  );
}

/** The names above the lanes. A lane of values is named for the one in it at `row`. */
function drawLaneHeads(pane, scroller, row) {
  const view = new LaneView(pane, scroller);
  const names = view.lanes.map((lane) => {
    return (
      lane.name ??
      (row && lane.live.within(2 * row.index, 2 * row.index + 2).at(-1)?.value.name) ??
      ""
    );
  });
  const areAcross = names.every((name) => view.fits(name, view.laneWidth - 1));
  const heads = view.lanes.map((lane, index) => {
    const x = view.x(view.firstLane + index);
    const left = Math.max(0, x - view.laneWidth / 2);
    const place = areAcross ? { x, y: HEAD_HEIGHT - 8 } : { x, y: HEAD_HEIGHT - 3 };
    const name = svg(
      "text",
      { class: classes("name", !areAcross && "downward"), ...place },
      names[index],
    );
    return [
      lane.group !== view.lanes[index - 1]?.group && [
        svg("rect", { x: left, width: view.width, height: GROUP_HEIGHT }),
        svg("text", { x: left + 3, y: GROUP_HEIGHT / 2 }, lane.group),
      ],
      svg("g", lane.location && tint(lane.location), name),
    ];
  });
  const beyond = view.layout.lanes.length - view.firstLane - view.lanes.length;
  const text = `${formatCount(beyond)} more →`;
  const left = view.width - (text.length + 2) * LANE_CHARACTER;
  const more = beyond > 0 && [
    svg("rect", { x: left, width: view.width, height: GROUP_HEIGHT }),
    svg("text", { class: "beyond", x: view.width - 2, y: GROUP_HEIGHT / 2 }, text),
  ];
  return svg("svg", { style: spanStyle(pane.geometry.lanes), "aria-hidden": true }, heads, more);
}
