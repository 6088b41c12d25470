// Reads one allocation of a function, as data.rs and lines.rs write it.
//
// A row is a line of the function's text, and has two positions: the even one for reads and early
// writes, the odd one for the rest. A line is a row's place on the page, which blank lines shift
// when two allocations are side by side.

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const DIGIT_VALUES = new Uint8Array(128);
for (let digit = 0; digit < DIGITS.length; digit++) DIGIT_VALUES[DIGITS.charCodeAt(digit)] = digit;

/** What each hole of a template names, what happens to that, and whether at the odd position. */
const HOLES = {
  e: { names: "value", role: "define", late: 0 },
  d: { names: "value", role: "define", late: 1 },
  c: { names: "value", role: "copy", late: 1 },
  p: { names: "value", role: "renaming", late: 1 },
  u: { names: "value", role: "read", late: 0 },
  r: { names: "value", role: "read", late: 1 },
  g: { names: "value", role: "root", late: 1 },
  i: { names: "value", role: "pass", late: 0 },
  l: { names: "value", role: "label", late: 0 },
  h: { names: "value", role: "read", late: 0, isHidden: true },
  H: { names: "value", role: "root", late: 1, isHidden: true },
  "@": { names: "location", role: "at", late: 0 },
  t: { names: "location", role: "temp", late: 0 },
  T: { names: "location", role: "temp", late: 1 },
  f: { names: "location", role: "from", late: 0 },
  o: { names: "location", role: "to", late: 1 },
  b: { names: "block", role: "block", late: 0 },
};

/** The integers of numbers.rs. */
class Numbers {
  at = 0;

  constructor(text) {
    this.text = text;
  }

  get remain() {
    return this.at < this.text.length;
  }

  next() {
    let sum = 0;
    for (let scale = 1, digit = 32; digit >= 32; scale *= 32) {
      digit = DIGIT_VALUES[this.text.charCodeAt(this.at++)];
      sum += (digit % 32) * scale;
    }
    return sum % 2 ? -(sum + 1) / 2 : sum / 2;
  }
}

/** Things with a `start` and an `end`, and a quick way to those in a range. */
class Spans {
  constructor(items) {
    this.items = items.sort((a, b) => a.start - b.start);
    let reach = 0;
    this.reaches = items.map((item) => (reach = Math.max(reach, item.end)));
  }

  within(start, end) {
    const found = [];
    const { items, reaches } = this;
    for (let at = firstIndex(reaches, (reach) => reach > start); items[at]?.start < end; at++) {
      if (items[at].end > start) found.push(items[at]);
    }
    return found;
  }

  at(position) {
    return this.within(position, position + 1);
  }
}

/** The first item that passes `test`, which all later ones pass too; or else the length. */
function firstIndex(items, test) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

class Allocation {
  constructor(data) {
    this.classes = data.classes.map(([name, registers]) => ({ name, registers }));
    this.locations = data.locations.map(([name, kind, classIndex, register]) => {
      return {
        name,
        kind,
        register,
        class: this.classes[classIndex],
        isRegister: register !== undefined,
      };
    });
    this.readValues(new Numbers(data.values), data.types, new Map(data.shares));
    for (const [position, value, location] of data.missed) {
      this.values[value].missed ??= new Set();
      this.values[value].missed.add(`${position} ${this.locations[location]?.name}`);
    }
    this.readBlocks(new Numbers(data.blocks), data.weights);
    this.readRows(
      new Numbers(data.rows),
      data.templates.map((template) => this.template(...template)),
    );
    this.placeRows(data.gaps ?? []);
    if (data.reasons) this.readReasons(data.reasons);
    this.faults = data.faults.map((fault) => this.readFault(fault));
    this.mayHaveMore = data.mayHaveMore;
    this.chooseFault(this.faults[0]);
  }

  /** A row's `reasons` say why the allocator has its values in memory, and in which row it decided so. */
  readReasons({ sentences, rows }) {
    for (const [index, sentence] of rows) {
      const [decided, text] = sentences[sentence];
      this.rows[index].reasons ??= [];
      this.rows[index].reasons.push({ text, row: this.rows[decided] });
    }
  }

  /** An interval has a `share`, in words, unless an operand would find its value there. */
  readValues(numbers, types, shares) {
    const stays = this.locations.map(() => []);
    let [number, start, count] = [0, 0, 0];
    const span = (value, location) => {
      start += numbers.next();
      return { value, location, start, end: start + numbers.next() };
    };
    this.values = [];
    while (numbers.remain) {
      number += numbers.next();
      const [type, classIndex] = types[numbers.next()];
      const source = this.values.length + numbers.next();
      const value = {
        name: `v${number}`,
        type,
        class: this.classes[classIndex],
        source,
        live: [],
        intervals: [],
      };
      for (let left = numbers.next(); left > 0; left--) value.live.push(span(value, null));
      for (let left = numbers.next(); left > 0; left--) {
        const index = numbers.next();
        value.intervals.push(span(value, this.locations[index]));
        value.intervals.at(-1).share = shares.get(count++);
        stays[index].push(value.intervals.at(-1));
      }
      this.values.push(value);
    }
    for (const value of this.values) value.source = this.values[value.source];
    for (const [index, location] of this.locations.entries()) {
      location.intervals = new Spans(stays[index]);
    }
  }

  readBlocks(numbers, weights) {
    this.blocks = [];
    for (let number = 0; numbers.remain; ) {
      number += numbers.next();
      const [depth, isHeader, isReachable] = [
        numbers.next(),
        numbers.next() > 0,
        numbers.next() > 0,
      ];
      const [frequency, cost] = [0, 1].map((at) => weights[2 * this.blocks.length + at]);
      const name = `b${number}`;
      this.blocks.push({ name, depth, isHeader, isReachable, frequency, cost, predecessors: [] });
    }
  }

  template(traits, text, destroyed) {
    const [first, ...rest] = text.split("\n");
    const [kind, ...marks] = traits.split(" ");
    return {
      kind,
      marks,
      texts: [first, ...rest.map((part) => part.slice(1))],
      holes: rest.map((part) => HOLES[part[0]]),
      destroyed: destroyed.map((index) => this.locations[index]),
    };
  }

  /** A row's `things` are the values, locations and blocks in its template's holes. */
  readRows(numbers, templates) {
    let [value, named, block] = [0, 0, null];
    const read = {
      value: () => {
        value += numbers.next();
        return this.values[value];
      },
      block: () => {
        named += numbers.next();
        return this.blocks[named];
      },
      location: () => this.locations[numbers.next()],
    };
    this.rows = [];
    while (numbers.remain) {
      const template = templates[numbers.next()];
      const things = template.holes.map((hole) => read[hole.names]());
      const row = { index: this.rows.length, line: 0, template, things, block };
      if (template.kind === "block") {
        block = row.block = things[0];
        block.first = row;
      } else if (template.kind === "inst") {
        for (const { predecessors } of things) {
          if (predecessors && predecessors.at(-1) !== block) predecessors.push(block);
        }
      }
      if (block) block.last = row;
      this.rows.push(row);
    }
  }

  placeRows(gaps) {
    const blanks = new Map(gaps);
    this.lines = [];
    for (let index = 0; index <= this.rows.length; index++) {
      for (let left = blanks.get(index) ?? 0; left > 0; left--) this.lines.push(null);
      if (index < this.rows.length) this.rows[index].line = this.lines.push(this.rows[index]) - 1;
    }
  }

  /** The steps of the `path` are numbered as `regproof check` numbers them: all but those that enter a block. */
  readFault({ rule, message, steps }) {
    const read = steps.find((step) => step.kind === "read");
    const path = steps.filter((step) => !read || step.kind !== "other");
    for (const step of steps) {
      step.value = this.values[step.value] ?? null;
      step.location = this.locations[step.location] ?? null;
      step.row = this.rowAt(step.position);
    }
    for (const [at, step] of path.filter(({ kind }) => kind !== "enter").entries()) {
      step.number = at + 1;
    }
    return { rule, message, steps, path, read, main: read ?? steps[0] };
  }

  /** Makes `fault` the one whose steps the rows have. */
  chooseFault(fault) {
    for (const { row } of this.fault?.path ?? []) row.steps = null;
    this.fault = fault;
    for (const step of fault?.path ?? []) {
      step.row.steps ??= [];
      step.row.steps.push(step);
    }
  }

  rowAt(position) {
    return this.rows[position >> 1];
  }
}
