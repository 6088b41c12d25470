// The whole function in a strip: pressure, cost, the selected value, the faults, and the view.

const OVERVIEW_WIDTH = 49;
/** The width of the pressure at which it equals the number of registers. */
const OVERVIEW_LIMIT = 14;
/** The pressure ends here, and the costs have the rest. */
const OVERVIEW_SPLIT = 23;
const BAND_HEIGHT = 2;

class Overview {
  #drawnFor = [];
  #window = svg("rect", { class: "window", x: 0.5, width: OVERVIEW_WIDTH - 1 });

  constructor(element, scroller, onScroll) {
    Object.assign(this, { element, scroller });
    onDrag(element, (event) => {
      const share = (event.clientY - element.getBoundingClientRect().top) / scroller.height;
      scroller.centre(share * scroller.count);
      onScroll();
    });
  }

  /** The costs are those of all `panes`, side by side, and the rest is that of `pane`. */
  draw(pane, panes) {
    const { height, count, top, lineHeight } = this.scroller;
    this.element.classList.toggle("idle", count * lineHeight <= height);
    const wanted = [pane, pane.story, height];
    if (wanted.some((thing, index) => thing !== this.#drawnFor[index])) {
      this.#drawnFor = wanted;
      setChildren(this.element, [this.#layers(pane, panes), this.#window]);
    }
    const scale = this.#pixelsPerLine / lineHeight;
    this.#window.setAttribute("y", top * scale);
    this.#window.setAttribute(
      "height",
      Math.max(3, Math.min(height, count * lineHeight) * scale - 1),
    );
  }

  get #pixelsPerLine() {
    return Math.min(this.scroller.lineHeight, this.scroller.height / this.scroller.count);
  }

  #layers({ allocation, pressures, story }, panes) {
    const band = Math.max(BAND_HEIGHT, this.#pixelsPerLine);
    const bands = (rows, measure, combine) => {
      const levels = [];
      for (const row of rows) {
        const at = Math.floor(((row.line + 0.5) * this.#pixelsPerLine) / band);
        levels[at] = combine(levels[at] ?? 0, measure(row));
      }
      return levels;
    };
    const layer = (name, levels, left, width) => {
      const boxes = levels.map((level, at) =>
        width(level) > 0 ? `M${left} ${at * band}h${width(level)}v${band}H${left}z` : "",
      );
      return svg("path", { class: name, d: boxes.join("") });
    };
    const fullness = ({ index }) =>
      pressures.reduce((most, { live, registers }) => Math.max(most, live[index] / registers), 0);
    const pressure = bands(allocation.rows, fullness, Math.max);
    const costs = panes.map(({ rowCosts }) =>
      bands(
        rowCosts,
        ({ cost }) => cost,
        (a, b) => a + b,
      ),
    );
    const most = costs.flat().reduce((a, b) => Math.max(a, b), 0);
    const column = (OVERVIEW_WIDTH - OVERVIEW_SPLIT - 1) / panes.length;
    // A cost that is small beside the largest still leaves a mark.
    const costWidth = (level) => (level > 0 ? Math.max(1, ((column - 1) * level) / most) : 0);
    const ticks = (name, rows) =>
      layer(
        name,
        bands(rows, () => 1, Math.max),
        0,
        () => OVERVIEW_LIMIT / 2,
      );
    return [
      layer(
        "excess",
        pressure,
        OVERVIEW_LIMIT,
        (level) => Math.min(OVERVIEW_SPLIT, level * OVERVIEW_LIMIT) - OVERVIEW_LIMIT,
      ),
      layer("fits", pressure, 0, (level) => Math.min(1, level) * OVERVIEW_LIMIT),
      costs.map((levels, at) =>
        layer("costs", levels, OVERVIEW_SPLIT + 1 + at * column, costWidth),
      ),
      ticks("mentions", story?.rows ?? []),
      ticks(
        "faults",
        allocation.faults.flatMap(({ path }) => path.map((step) => step.row)),
      ),
    ];
  }
}
