// Draws the checker's path: from the read that misses its value, back to what broke it.

/** How far the dashed line for an edge bows out of its lane. */
const BOW = 30;
const STOP_RADIUS = 7.5;

function drawPath(view, { path, read }) {
  const points = stepPoints(view, path);
  const legs = read
    ? points.slice(1).map((later, index) => drawLeg(view, later, points[index]))
    : [];
  const isInView = ({ step, y }) =>
    step.number && y > -STOP_RADIUS && y < view.scroller.height + STOP_RADIUS;
  const stops = points.filter(isInView).map(({ step, x, y }) => {
    return svg(
      "g",
      { class: "stop" },
      svg("circle", { cx: x, cy: y, r: STOP_RADIUS }),
      svg("text", { x, y }, step.number),
    );
  });
  return svg("g", { class: "path" }, legs, stops);
}

/** Where each step is. One that has no lane of its own is left out. */
function stepPoints(view, steps) {
  // A path that goes round a loop may pass a row twice, so every other lap keeps to one side.
  const goesBack = (step, index) =>
    step.kind === "enter" && step.position <= steps[index - 1].position;
  let side = steps.some(goesBack) ? -Math.min(view.laneWidth / 4, STOP_RADIUS + 1) : 0;
  const points = steps.map((step, index) => {
    if (goesBack(step, index)) side = -side;
    const lane = view.layout.find(step.location, step.value, step.position);
    return {
      step,
      x: lane === undefined ? null : view.x(lane) + side,
      y: height(view, step),
    };
  });
  return points.filter(({ x }) => x !== null);
}

/** A step is in the middle of its row, unless it must leave room for another there. */
function height(view, { row, position }) {
  return row.steps.length > 1 ? view.middle(position) : view.y(2 * row.index + 1);
}

/** The way back from one step to the one that runs before it. */
function drawLeg(view, later, earlier) {
  const enters = later.step.kind === "enter";
  const exit = enters ? view.middle(2 * earlier.step.row.block.last.index + 1) : later.y;
  const heights = [later.y, exit, earlier.y];
  if (heights.every((y) => y < 0) || heights.every((y) => y > view.scroller.height)) return null;
  const stop = earlier.y + (earlier.step.number ? STOP_RADIUS + 1 : 0);
  const head = exit - stop > HALF ? `m-4 5l4-5 4 5` : "";
  const rise = `V${Math.min(stop, exit)}${head}`;
  if (!enters)
    return svg("path", { class: "trail", d: `M${later.x} ${later.y}H${earlier.x}${rise}` });
  const fallsThrough = earlier.step.row.block.last.index + 1 === later.step.row.index;
  const bow = fallsThrough ? 0 : BOW;
  const leap = `M${later.x} ${later.y}C${later.x + bow} ${later.y} ${earlier.x + bow} ${exit} ${earlier.x} ${exit}`;
  return [
    svg("path", { class: classes("trail", !fallsThrough && "leap"), d: leap }),
    svg("path", { class: "trail", d: `M${earlier.x} ${exit}${rise}` }),
  ];
}
