// A scrolling list of any length, of which only what is in view exists.

/** Browsers cannot lay out much more. A longer list scrolls faster than its bar. */
const MAX_SPACER_HEIGHT = 8e6;

class Scroller {
  count = 0;
  height = 0;
  width = 0;
  /** How many pixels of the list are above the view. */
  top = 0;
  #scrolledTo = 0;
  #shown = new Map();

  /** `draw(stale)` is called when the view has scrolled, or has changed its size and so is stale. */
  constructor(element, lineHeight, draw) {
    Object.assign(this, { element, lineHeight });
    this.lines = html("div", { role: "presentation" });
    this.stage = html("div", { class: "stage", role: "presentation" }, this.lines);
    this.spacer = html("div", { class: "spacer", role: "presentation" }, this.stage);
    element.append(this.spacer);
    element.addEventListener("scroll", () => {
      if (element.scrollTop === this.#scrolledTo) return;
      this.#scrolledTo = element.scrollTop;
      this.top = clamp(Math.round(element.scrollTop * this.#speed), 0, this.#maxTop);
      draw(false);
    });
    new ResizeObserver(() => {
      this.measure();
      draw(true);
    }).observe(element);
  }

  get #maxTop() {
    return Math.max(0, this.count * this.lineHeight - this.height);
  }

  get #speed() {
    return Math.max(1, this.#maxTop / (MAX_SPACER_HEIGHT - this.height));
  }

  /** The first line in view, and the one after the last. */
  get range() {
    const end = Math.ceil((this.top + this.height) / this.lineHeight);
    return [Math.floor(this.top / this.lineHeight), Math.min(this.count, end)];
  }

  /** How many whole lines fit. */
  get page() {
    return Math.max(1, Math.floor(this.height / this.lineHeight));
  }

  setCount(count) {
    this.count = count;
    this.spacer.style.height = `${Math.min(count * this.lineHeight, MAX_SPACER_HEIGHT)}px`;
    this.measure();
  }

  measure() {
    this.height = this.element.clientHeight;
    this.stage.style.height = `${this.height}px`;
    this.width = this.element.clientWidth;
    this.scrollTo(this.top);
  }

  scrollTo(top) {
    this.top = clamp(Math.round(top), 0, this.#maxTop);
    this.element.scrollTop = this.top / this.#speed;
    this.#scrolledTo = this.element.scrollTop;
  }

  centre(line) {
    this.scrollTo(Math.round(line - (this.page - 1) / 2) * this.lineHeight);
  }

  /** Scrolls a little for a line that is near the view, and centres one that is far from it. */
  reveal(line) {
    const [above, below] = [this.top - line * this.lineHeight, this.y(line + 1) - this.height];
    if (Math.max(above, below) > 2 * this.lineHeight) this.centre(line);
    else this.scrollTo(this.top - Math.max(0, above) + Math.max(0, below));
  }

  /** Where `line` is on the stage. */
  y(line) {
    return line * this.lineHeight - this.top;
  }

  lineAt(event) {
    const y = event.clientY - this.stage.getBoundingClientRect().top;
    return Math.floor((this.top + y) / this.lineHeight);
  }

  /** Shows the lines in view. Those that `make` gave before are kept, unless they are `stale`. */
  showLines(make, stale) {
    const [first, end] = this.range;
    for (const [line, element] of this.#shown) {
      if (stale || line < first || line >= end) {
        element.remove();
        this.#shown.delete(line);
      }
    }
    for (let line = end - 1, below = null; line >= first; line--) {
      if (!this.#shown.has(line)) this.#shown.set(line, this.lines.insertBefore(make(line), below));
      below = this.#shown.get(line);
      Object.assign(below.style, { top: `${this.y(line)}px`, height: `${this.lineHeight}px` });
    }
  }

  /** The line that `key` leads to from `line`, if it is a key for moving. */
  lineAfter(key, line) {
    const { page, count } = this;
    const step = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -page,
      PageDown: page,
      Home: -count,
      End: count,
    }[key];
    return step === undefined ? undefined : clamp(line + step, 0, count - 1);
  }
}
