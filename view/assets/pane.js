// One allocation in the chart: the widths of its columns, and how far its lanes are scrolled.

const CODE_CHARACTER = 7.25;
const NOTE_WIDTH = 110;
const REASON_WIDTH = 300;
const PRESSURE_WIDTH = 38;
/** Unless the divider is moved, the code gives way to the lanes down to this share of a pane. */
const CODE_SHARE = 0.46;
/** In a narrow pane it keeps this width, as long as that leaves the rest so much. */
const NARROW_CODE = 420;
const NARROW_REST = 260;
/** Lanes share out the room that there is, within these widths. */
const NARROWEST_LANE = 15;
const WIDEST_LANE = 48;

class Pane {
  /** How far the lanes are scrolled. */
  scrolled = 0;
  /** The biography of the selected value. */
  story = null;
  /** What the costliest block of any pane costs. */
  mostCost = 0;
  #layouts = new Map();

  constructor(data) {
    const allocation = new Allocation(data);
    this.allocation = allocation;
    const most = (items, measure) => items.reduce((best, item) => Math.max(best, measure(item)), 0);
    this.pressures = pressures(allocation);
    this.costliest = costliestBlocks(this);
    this.rowCosts = rowCosts(allocation);
    const name = most(
      [allocation.values, allocation.locations].flat(),
      (thing) => thing.name.length,
    );
    /** The width of a lane that has room for any name. */
    this.fullLane = Math.ceil(clamp(name, 3, 11) * LANE_CHARACTER) + 5;
    const depth = most(allocation.blocks, (block) => block.depth);
    this.gutter = 10 + 5 * Math.min(LOOPS_DRAWN, depth);
    const length = ({ template, things }) => {
      return template.texts.reduce(
        (sum, text, hole) => sum + text.length + (things[hole]?.name.length ?? 0),
        2,
      );
    };
    const width = (row) => length(row) * CODE_CHARACTER + (row.reasons ? REASON_WIDTH : 0);
    this.codeWidth = this.gutter + most(allocation.rows, width) + NOTE_WIDTH;
  }

  useLanes(Layout) {
    if (!this.#layouts.has(Layout)) this.#layouts.set(Layout, new Layout(this.allocation));
    this.layout = this.#layouts.get(Layout);
  }

  get lanesWidth() {
    return this.layout.lanes.length * this.laneWidth;
  }

  /** Divides `width` among the columns. `share` is that of the code, if the user has chosen it. */
  arrange(left, width, share, isZoomed) {
    const columns = this.pressures.length * PRESSURE_WIDTH;
    const count = Math.max(1, this.layout.lanes.length);
    const spare = width - columns - count * (this.fullLane + 2);
    const kept = Math.max(width * CODE_SHARE, Math.min(NARROW_CODE, width - NARROW_REST));
    const natural = Math.min(this.codeWidth, Math.max(spare, kept));
    const code = Math.round(share === null ? natural : share * width);
    const least = isZoomed ? this.fullLane : NARROWEST_LANE;
    this.laneWidth = clamp(
      Math.floor((width - code - columns) / count),
      least,
      Math.max(WIDEST_LANE, this.fullLane),
    );
    this.geometry = {
      whole: { left, width },
      gutter: this.gutter,
      code: { left, width: code },
      pressure: this.pressures.map((_, at) => ({
        left: left + code + at * PRESSURE_WIDTH,
        width: PRESSURE_WIDTH,
      })),
      lanes: { left: left + code + columns, width: Math.max(0, width - code - columns) },
    };
    this.scrollLanes(0);
  }

  scrollLanes(distance) {
    this.scrolled = Math.round(
      clamp(this.scrolled + distance, 0, this.lanesWidth - this.geometry.lanes.width),
    );
  }

  revealLane(location, value, position) {
    const lane = this.layout.find(location, value, position);
    if (lane === undefined) return;
    const left = lane * this.laneWidth - this.scrolled;
    this.scrollLanes(
      Math.min(left, Math.max(0, left + this.laneWidth - this.geometry.lanes.width)),
    );
  }
}
