// Questions about an allocation.

/** What `row` does with each value and location: `{ role, position, value, location, hole }`. */
function mentions(row) {
  if (row.mentions) return row.mentions;
  const found = [];
  row.template.holes.forEach(({ names, role, late }, hole) => {
    const [thing, position] = [row.things[hole], 2 * row.index + late];
    if (role === "at") found.at(-1).location = thing;
    else if (names === "value") found.push({ role, position, hole, value: thing, location: null });
    else if (names === "location")
      found.push({ role, position, hole, value: null, location: thing });
  });
  row.mentions = found;
  return found;
}

const isDefinition = ({ role }) => role === "define" || role === "renaming" || role === "copy";

const heldIn = (location, position) =>
  location.intervals.at(position).map((interval) => interval.value);

const intervalsAt = (value, position) =>
  value.intervals.filter(({ start, end }) => start <= position && position < end);

/** Whether `mention` is a read that may not find its value. */
const misses = ({ role, value, location, position }) =>
  (role === "read" || role === "root") &&
  Boolean(value.source.missed?.has(`${position} ${location?.name}`));

/** `name`, and if the interval is a share, which bytes are where. */
const withShare = ({ share }, name) => (share ? `${name} (${share})` : name);

/** The moves of `row`, each with its kind, and the live values that it carries with their intervals. */
function movesOf(row) {
  if (row.template.kind !== "moves") return [];
  const ends = (role) => row.things.filter((_, hole) => row.template.holes[hole].role === role);
  const isExchange = row.template.marks.includes("exchange");
  const targets = isExchange ? ends("from").reverse() : ends("to");
  return ends("from").map((from, index) => {
    const [to, before] = [targets[index], heldIn(from, 2 * row.index)];
    const carried = to.intervals
      .at(2 * row.index + 1)
      .filter(({ value }) => from.kind === "constant" || before.includes(value));
    const values = [...new Set(carried.map(({ value }) => value))];
    return { from, to, values, carried, kind: isExchange ? "exchange" : moveKind(from, to) };
  });
}

function moveKind(from, to) {
  if (from.kind === "constant") return to.isRegister ? "remat" : "constant store";
  if (!from.isRegister) return to.isRegister ? "reload" : "stack move";
  if (!to.isRegister) return "spill";
  return from.class === to.class ? "copy" : "cross-class copy";
}

/** Whether `row` loads or stores, as a move or by an operand in a slot. */
const touchesMemory = ({ template: { kind, marks }, things }) =>
  kind === "moves"
    ? things.some((end) => end.kind === "slot")
    : marks.includes("load") || marks.includes("store");

/** The distinct values that `row` names or moves. */
function valuesOf(row) {
  const named = mentions(row).map((mention) => mention.value);
  return [...new Set([...named, ...movesOf(row).flatMap((move) => move.values)])].filter(Boolean);
}

/** All about `value` and its copies: the rows that name or move it, and where it lives. */
function biography(allocation, value) {
  const { source } = value;
  const places = [...new Set(source.intervals.map((interval) => interval.location))];
  const story = { value, source, places, rows: [], definition: null, counts: { use: 0 } };
  const count = (kind) => (story.counts[kind] = (story.counts[kind] ?? 0) + 1);
  const isPlace = new Set(places);
  for (const row of allocation.rows) {
    if (!row.things.some((thing) => thing.source === source || isPlace.has(thing))) continue;
    const named = mentions(row).filter((mention) => mention.value?.source === source);
    const moved = movesOf(row).filter((move) => move.values.includes(source));
    for (const mention of named) {
      if (mention.role === "root") count("safepoint entry");
      else if (mention.role === "read" || mention.role === "pass") count("use");
      else if (isDefinition(mention) && mention.value === value) story.definition = row;
    }
    for (const move of moved) count(move.kind);
    if (named.length + moved.length > 0) story.rows.push(row);
  }
  return story;
}

/** For each class in use, the most values and temps that are live at once in each row. */
function pressures(allocation) {
  const { rows, values, classes } = allocation;
  const changes = new Map();
  const add = (registerClass, start, end) => {
    if (!changes.has(registerClass))
      changes.set(registerClass, new Int32Array(2 * rows.length + 1));
    changes.get(registerClass)[start]++;
    changes.get(registerClass)[end]--;
  };
  for (const value of values) {
    for (const { start, end } of value.live) add(value.class, start, end);
  }
  for (const row of rows.filter((row) => row.template.holes.some((hole) => hole.role === "temp"))) {
    // A safepoint's entry names a temp a second time.
    const temps = mentions(row).filter(({ role, location }) => role === "temp" && location.class);
    const starts = new Map(temps.reverse().map(({ location, position }) => [location, position]));
    for (const [location, start] of starts) add(location.class, start, 2 * row.index + 2);
  }
  return classes
    .filter((registerClass) => changes.has(registerClass))
    .map((registerClass) => {
      const [steps, live] = [changes.get(registerClass), new Int32Array(rows.length)];
      for (let position = 0, level = 0; position < 2 * rows.length; position++) {
        level += steps[position];
        live[position >> 1] = Math.max(live[position >> 1], level);
      }
      return { ...registerClass, live };
    });
}
