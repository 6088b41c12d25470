// The list of a file's functions.

const ENTRY_HEIGHT = 40;

const overheadOf = (entry) => entry.sides[0].overhead;
const sizeOf = (side) => side.counts[0];
const brokenRule = (entry) => entry.sides.find((side) => side.rule)?.rule;
/** The first allocation's overhead over the second's. Two that cost nothing are alike. */
const ratioOf = ({ sides: [first, second] }) =>
  first.overhead === second.overhead ? 1 : first.overhead / second.overhead;
const formatRatio = (ratio) => (ratio === Infinity ? "∞" : ratio.toFixed(2));
const compareNames = new Intl.Collator("en", { numeric: true }).compare;

const ORDERS = {
  overhead: (a, b) => overheadOf(b) - overheadOf(a),
  "overhead × size": (a, b) => overheadOf(b) * b.size - overheadOf(a) * a.size,
  difference: (a, b) => overheadOf(b) - b.sides[1].overhead - (overheadOf(a) - a.sides[1].overhead),
  ratio: (a, b) => (ratioOf(a) === ratioOf(b) ? 0 : ratioOf(b) - ratioOf(a)),
  size: (a, b) => b.size - a.size,
  name: (a, b) => compareNames(a.name, b.name),
  "place in the file": (a, b) => a.id - b.id,
};

class FunctionList {
  /** The entries that match the filter, in order. Wrong allocations come first in any order. */
  entries = [];
  opened = null;
  #cursor = 0;
  #filter = "";

  constructor(index, onOpen) {
    this.all = index.functions.map((entry, id) => ({ ...entry, id, size: sizeOf(entry.sides[0]) }));
    this.highest = this.all.reduce((most, entry) => Math.max(most, overheadOf(entry)), 0);
    this.element = byId("list");
    this.scroller = new Scroller(this.element, ENTRY_HEIGHT, (stale) => this.#draw(stale));
    const orders = Object.keys(ORDERS).filter(
      (name) => !["difference", "ratio"].includes(name) || index.files.length > 1,
    );
    setChildren(
      byId("order"),
      orders.map((name) => html("option", {}, name)),
    );
    byId("order").addEventListener("change", () => this.#refresh());
    this.element.addEventListener("click", (event) => {
      const entry = this.entries[this.scroller.lineAt(event)];
      if (!entry) return;
      onOpen(entry);
      // Whoever picks a function with the mouse means the keys for its code.
      byId("rows").focus();
    });
    this.element.addEventListener("keydown", (event) => {
      const line = this.scroller.lineAfter(event.key, this.#cursor);
      if (line !== undefined) this.#moveTo(line);
      else if ((event.key === "Enter" || event.key === " ") && this.entries.length > 0)
        onOpen(this.entries[this.#cursor]);
      else return;
      event.preventDefault();
    });
    this.#refresh();
  }

  filter(text) {
    this.#filter = text.toLowerCase();
    this.#refresh();
  }

  markOpened(entry) {
    this.opened = entry;
    this.#moveTo(Math.max(0, this.entries.indexOf(entry)));
  }

  #refresh() {
    const order = ORDERS[byId("order").value];
    this.entries = this.all.filter((entry) => entry.name.toLowerCase().includes(this.#filter));
    this.entries.sort((a, b) => !brokenRule(a) - !brokenRule(b) || order(a, b));
    this.scroller.setCount(this.entries.length);
    this.#moveTo(0);
    byId("tally").textContent = this.#tally();
  }

  /** The overhead of several functions is their mean, weighted by size, as in `regproof stats`. */
  #tally() {
    const { all, entries } = this;
    if (entries.length < all.length)
      return `${formatCount(entries.length)} of ${counted(all.length, "function")}`;
    const weigh = (side) => all.reduce((sum, { sides }) => sum + side(sides), 0);
    const means = all[0].sides.map(
      (_, at) =>
        weigh((sides) => sides[at].overhead * sizeOf(sides[at])) /
        weigh((sides) => sizeOf(sides[at])),
    );
    const wrong = all.filter(brokenRule).length;
    const size =
      counted(all.length, "function") + (wrong > 0 ? `, ${formatCount(wrong)} wrong` : "");
    return `${size}\noverhead ${means.map(formatOverhead).join(" vs ")}`;
  }

  #moveTo(line) {
    this.#cursor = line;
    this.scroller.reveal(line);
    this.#draw();
  }

  #draw(stale = true) {
    this.scroller.showLines((line) => this.#option(line), stale);
    pointAt(this.element, `entry-${this.#cursor}`);
  }

  #option(line) {
    const entry = this.entries[line];
    const [rule, other] = [brokenRule(entry), entry.sides[1]];
    const attributes = {
      id: `entry-${line}`,
      class: line === this.#cursor && "current",
      role: "option",
      title: entry.name,
      "aria-selected": String(entry === this.opened),
      "aria-posinset": line + 1,
      "aria-setsize": this.entries.length,
    };
    return html(
      "div",
      attributes,
      html("span", { class: "name" }, entry.name),
      html("span", { class: "figure" }, formatOverhead(overheadOf(entry))),
      html(
        "small",
        { class: rule ? "wrong" : "quiet" },
        rule ? `✕ ${rule}` : counted(entry.size, "instruction"),
      ),
      other
        ? html(
            "small",
            { class: "figure quiet" },
            `vs ${formatOverhead(other.overhead)} ×${formatRatio(ratioOf(entry))}`,
          )
        : html("span", {
            class: "gauge",
            style: `--share:${(100 * overheadOf(entry)) / (this.highest || 1)}%`,
          }),
    );
  }
}
