// The two ways to put an allocation's intervals in lanes.

/** A lane for each register and slot, and one that all constants share. */
class LanesByLocation {
  isByLocation = true;

  constructor(allocation) {
    this.lanes = [];
    this.indices = new Map();
    for (const location of allocation.locations) {
      const isConstant = location.kind === "constant";
      if (!isConstant || this.lanes.at(-1)?.name !== "#") {
        const [name, intervals] = isConstant
          ? ["#", new Spans([])]
          : [location.name, location.intervals];
        this.lanes.push({ name, location, intervals, group: laneGroup(location) });
      }
      this.indices.set(location, this.lanes.length - 1);
    }
  }

  find(location) {
    return this.indices.get(location);
  }
}

function laneGroup({ kind, class: registerClass }) {
  if (kind === "volatile") return registerClass.name;
  return { slot: "slots", constant: "const" }[kind] ?? kind;
}

/** A lane for each live range, which later ones reuse. A value keeps its lane where it can. */
class LanesByValue {
  isByLocation = false;
  /** By interval: how many others it lies on. */
  depths = new Map();

  constructor(allocation) {
    const [packed, latest] = [[], new Map()];
    this.indices = new Map();
    const ends = [];
    for (const range of allocation.values
      .flatMap((value) => value.live)
      .sort((a, b) => a.start - b.start)) {
      let index = latest.get(range.value);
      if (!(ends[index] <= range.start)) index = ends.findIndex((end) => end <= range.start);
      if (index < 0) index = packed.push({ live: [], intervals: [] }) - 1;
      ends[index] = range.end;
      packed[index].live.push(range);
      latest.set(range.value, index);
      this.indices.set(range, index);
    }
    for (const value of allocation.values) {
      let open = [];
      for (const interval of value.intervals) {
        open = open.filter(({ end }) => end > interval.start);
        this.depths.set(interval, this.#depthAmong(open, interval));
        open.push(interval);
        packed[this.find(null, value, interval.start)].intervals.push(interval);
      }
    }
    this.lanes = packed.map(({ live, intervals }) => {
      return { live: new Spans(live), intervals: new Spans(intervals), group: "values" };
    });
  }

  /** A register goes over all that began before it, and memory under everything. */
  #depthAmong(open, { location }) {
    if (!location.isRegister) return 0;
    return open.reduce((depth, other) => Math.max(depth, this.depths.get(other) + 1), 1);
  }

  find(_location, value, position) {
    const ranges = value?.source.live ?? [];
    const range = ranges[firstIndex(ranges, ({ end }) => end > position)];
    return this.indices.get(range ?? ranges.at(-1));
  }
}
