// The panel of the checker's faults, and the keys that walk them.

/** A longer path is listed as its two ends. The keys still visit every step. */
const STEPS_SHOWN = 24;

/** For each allocation that is wrong: its chosen fault with the steps, and a button for each fault. */
function showFaults(page) {
  const { index, chart } = page;
  const panels = chart.panes.map((pane, at) => {
    const { fault, faults, mayHaveMore } = pane.allocation;
    if (!fault) return null;
    const rule = html("span", { class: "wrong" }, `error[${fault.rule}]`);
    const file = chart.panes.length > 1 && ` in ${index.files[at]}`;
    const choice = (each) =>
      button(
        { "aria-pressed": String(each === fault), title: each.message },
        () => page.chooseFault(pane, each),
        `line ${each.steps[0].row.line + 1}: ${each.rule}`,
      );
    const count = `${mayHaveMore ? "At least " : ""}${counted(faults.length, "fault")}`;
    return html(
      "div",
      { class: "fault" },
      (faults.length > 1 || mayHaveMore) &&
        html("p", { class: "choices" }, html("b", {}, count), faults.map(choice)),
      html("h2", {}, rule, file, ": ", fault.message),
      html("ol", {}, stepItems(page, pane, fault)),
    );
  });
  setChildren(byId("faults"), panels);
}

function stepItems(page, pane, { steps }) {
  const item = (step) => {
    step.button = button({}, () => page.goToStep(pane, step), stepNumber(step), step.text);
    return html("li", { class: step.kind }, step.button);
  };
  const hidden = steps.length - STEPS_SHOWN;
  if (hidden <= 1) return steps.map(item);
  return [
    steps.slice(0, STEPS_SHOWN / 2).map(item),
    html("li", { class: "quiet" }, `… ${counted(hidden, "step")} …`),
    steps.slice(-STEPS_SHOWN / 2).map(item),
  ];
}

function wrongPane(chart) {
  const pane = [chart.active, ...chart.panes].find(({ allocation }) => allocation.fault);
  if (!pane) announce("The checker found no fault", true);
  return pane;
}

function stepPath(page, isForward) {
  const pane = wrongPane(page.chart);
  if (!pane) return;
  const { steps, main } = pane.allocation.fault;
  const at = steps.indexOf(page.step);
  const isOnPath = at >= 0 && page.step.row.line === page.chart.line;
  page.goToStep(pane, isOnPath ? steps.at((at + (isForward ? 1 : -1)) % steps.length) : main);
}

function stepFault(page, isForward) {
  const pane = wrongPane(page.chart);
  if (!pane) return;
  const { faults, fault } = pane.allocation;
  page.chooseFault(pane, faults.at((faults.indexOf(fault) + (isForward ? 1 : -1)) % faults.length));
}
