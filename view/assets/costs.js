// Where the cost is: each block's frequency and weighted cost, and the blocks in the order of those.

/** Weights span many orders of magnitude, and a small one must not show as zero. */
function formatWeight(weight) {
  if (weight !== 0 && (weight < 0.01 || weight >= 1e6)) return weight.toExponential(1);
  return formatCount(Number(weight.toPrecision(3)));
}

/** The blocks of `pane` that cost anything, the costliest first, as `{ pane, block, amount }`. */
function costliestBlocks(pane) {
  const stops = pane.allocation.blocks.map((block) => ({ pane, block, amount: block.cost }));
  return stops.filter(({ amount }) => amount > 0).sort((a, b) => b.amount - a.amount);
}

/**
 * Gives each block of the second pane its `excess` over the block that is level with it, if any.
 * Returns the blocks that differ, as `costliestBlocks` does.
 */
function compareBlocks([first, second]) {
  if (!second) return [];
  const unpaired = new Map(first.allocation.blocks.map((block) => [block.first.line, block]));
  const stops = second.allocation.blocks.map((block) => {
    block.excess = block.cost - (unpaired.get(block.first.line)?.cost ?? 0);
    // The two sides sum their frequencies in different orders.
    if (Math.abs(block.excess) <= block.cost * 1e-4) block.excess = 0;
    unpaired.delete(block.first.line);
    return { pane: second, block, amount: block.excess };
  });
  for (const block of unpaired.values()) stops.push({ pane: first, block, amount: -block.cost });
  return stops
    .filter(({ amount }) => amount !== 0)
    .sort((a, b) => Math.abs(b.amount) - Math.abs(a.amount));
}

/** A block's frequency and cost, over a bar that is full for a block that costs `most`. */
function blockWeight({ frequency, cost, excess }, most) {
  const attributes = {
    class: "weight",
    style: `--share:${(100 * cost) / (most || 1)}%`,
    title:
      "How often it runs for each call, and that times the weight of its spill code and copies",
  };
  const figures = `×${formatWeight(frequency)} · cost ${formatWeight(cost)}`;
  return html("span", attributes, figures, excess !== undefined && change(excess, formatWeight));
}

/** The cost of each row that has one. A block's is shared equally among its moves and slot accesses. */
function rowCosts({ rows, blocks }) {
  return blocks.flatMap(({ first, last, cost }) => {
    const costly = rows
      .slice(first.index, last.index + 1)
      .filter((row) => row.template.kind === "moves" || touchesMemory(row));
    return costly.map((row) => ({ line: row.line, cost: cost / costly.length }));
  });
}

/** Puts the head of `block` in the upper half of the view, so that its code shows. */
function goToBlock(chart, pane, { first }) {
  chart.scroller.centre(first.line + Math.floor(chart.scroller.page / 4));
  chart.goTo(first.line, pane);
}

/** Goes to the stop after or before the one at the cursor, or else to the first. */
function stepStops(chart, stops, isForward, describe) {
  const at = stops.findIndex(({ block }) => block.first.line === chart.line);
  const next = at < 0 ? 0 : (at + (isForward ? 1 : stops.length - 1)) % stops.length;
  const { pane, block, amount } = stops[next];
  goToBlock(chart, pane, block);
  announce(`${block.name} ${describe(amount)}: ${next + 1} of ${formatCount(stops.length)}`, true);
}

function stepCostliest({ chart }, isForward) {
  const stops = chart.active.costliest;
  if (stops.length === 0) return announce("No block costs anything", true);
  stepStops(chart, stops, isForward, (cost) => `costs ${formatWeight(cost)}`);
}

function stepDifference({ chart }, isForward) {
  if (chart.panes.length < 2) return announce("There is only one allocation", true);
  if (chart.differences.length === 0) return announce("Each block costs the same in both", true);
  const describe = (excess) =>
    `costs ${formatWeight(Math.abs(excess))} ${excess > 0 ? "more" : "less"} in the second`;
  stepStops(chart, chart.differences, isForward, describe);
}
