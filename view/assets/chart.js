// The chart: a pane for each allocation, one cursor and one selected value.

/** With less room than this for each of two panes, only one is shown. */
const LEAST_PANE_WIDTH = 400;
const DIVIDER_STEP = 24;

class Chart {
  panes = [];
  /** The pane that the keys act on. */
  active = null;
  line = 0;
  Layout = LanesByLocation;
  /** Whether lanes keep room for their names, even if fewer then fit. */
  isZoomed = false;
  #share = null;
  #due = null;

  /**
   * `onChange` is called when the cursor, the selection or the active pane has changed, and
   * `jump(go)` for a change that Back should undo.
   */
  constructor(onChange, jump) {
    Object.assign(this, { onChange, jump });
    this.element = byId("rows");
    this.scroller = new Scroller(this.element, LINE_HEIGHT, (stale) => this.draw(stale));
    this.lanes = this.scroller.stage.appendChild(html("div", { "aria-hidden": true }));
    this.overview = new Overview(byId("overview"), this.scroller, () => this.draw(false));
    this.divider = this.#makeDivider();
    this.titles = html("div", { style: "left:0;width:100%" });
    byId("heads").append(this.titles, this.divider);
    this.element.addEventListener("click", (event) => this.#click(event));
    this.element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  get row() {
    return this.active.allocation.lines[this.line];
  }

  get shown() {
    return this.scroller.width >= this.panes.length * LEAST_PANE_WIDTH ? this.panes : [this.active];
  }

  open(sides) {
    this.panes = sides.map((data) => new Pane(data));
    this.active = this.panes.find((pane) => pane.allocation.fault) ?? this.panes[0];
    this.differences = compareBlocks(this.panes);
    const mostCost = Math.max(...this.panes.map((pane) => pane.costliest[0]?.amount ?? 0));
    for (const pane of this.panes) {
      pane.mostCost = mostCost;
      pane.useLanes(this.Layout);
      pane.bar = html("div", { tabindex: -1, "aria-hidden": true }, html("div"));
      pane.bar.addEventListener("scroll", () => {
        if (Math.abs(pane.bar.scrollLeft - pane.scrolled) >= 1)
          this.scrollLanes(pane.bar.scrollLeft - pane.scrolled, pane);
      });
    }
    setChildren(
      byId("lane-bars"),
      this.panes.map((pane) => pane.bar),
    );
    this.element.setAttribute("aria-rowcount", this.active.allocation.lines.length);
    this.line = 0;
    this.scroller.setCount(this.active.allocation.lines.length);
    this.scroller.scrollTo(0);
    this.#arrange();
  }

  useLanes(Layout, isZoomed = this.isZoomed) {
    [this.Layout, this.isZoomed] = [Layout, isZoomed];
    for (const pane of this.panes) {
      pane.useLanes(Layout);
      pane.scrolled = 0;
    }
    this.#arrange();
    this.goTo(this.line);
  }

  /** Selects the value of this name, in every pane. Null selects none. */
  select(name) {
    for (const pane of this.panes) {
      const value = pane.allocation.values.find((value) => value.name === name);
      if (value !== pane.story?.value)
        pane.story = value ? biography(pane.allocation, value) : null;
    }
  }

  /** Moves the cursor, and brings into view where the selected value is there. */
  goTo(line, pane = this.active) {
    [this.line, this.active] = [line, pane];
    this.scroller.reveal(line);
    for (const each of this.panes) {
      const [row, source] = [each.allocation.lines[line], each.story?.source];
      if (!row || !source) continue;
      const named = mentions(row).filter(
        (it) => it.location && (it.value?.source ?? heldIn(it.location, it.position)[0]) === source,
      );
      const places = named.length > 0 ? named : intervalsAt(source, 2 * row.index + 1).slice(0, 1);
      for (const { location } of places) each.revealLane(location, source, 2 * row.index + 1);
    }
    this.update();
  }

  update() {
    this.onChange();
    this.draw();
  }

  scrollLanes(distance, pane = this.active) {
    pane.scrollLanes(distance);
    this.draw();
  }

  #arrange() {
    const { shown } = this;
    const width = Math.floor(this.scroller.width / shown.length);
    for (const pane of this.panes)
      pane.arrange(Math.max(0, shown.indexOf(pane)) * width, width, this.#share, this.isZoomed);
  }

  /**
   * Draws once the current event has been handled, however often that asks for it. Unless
   * something is `stale`, the view has only scrolled up or down.
   */
  draw(stale = true) {
    if (!this.#due) queueMicrotask(() => this.#paint());
    this.#due = { stale: stale || Boolean(this.#due?.stale) };
  }

  #paint() {
    const { scroller, shown } = this;
    const { stale } = this.#due;
    this.#due = null;
    if (stale) this.#paintFrame();
    scroller.showLines((line) => this.#line(line), stale);
    revealPicked(scroller.lines);
    setChildren(
      this.lanes,
      shown.map((pane) => drawLanes(pane, scroller)),
    );
    pointAt(this.element, `line-${this.line}`);
    this.overview.draw(this.active, this.panes);
  }

  #line(line) {
    const isCurrent = line === this.line;
    const attributes = {
      id: `line-${line}`,
      class: classes("line", isCurrent && "current"),
      role: "row",
      "aria-rowindex": line + 1,
      "aria-selected": String(isCurrent),
    };
    return html(
      "div",
      attributes,
      this.shown.map((pane) => rowCells(pane, pane.allocation.lines[line])),
    );
  }

  /** What is above and below the lines. */
  #paintFrame() {
    this.#arrange();
    setChildren(
      this.titles,
      this.shown.map((pane) => this.#heads(pane)),
    );
    const { code, whole } = this.shown[0].geometry;
    this.divider.style.cssText = spanStyle({ left: code.width - 4, width: 9 });
    this.divider.setAttribute("aria-valuenow", Math.round((100 * code.width) / whole.width));
    for (const pane of this.panes) this.#placeBar(pane);
  }

  #heads(pane) {
    const titles = pane.pressures.map(({ name, registers }, index) => {
      const title = `Live ${name} values, against ${counted(registers, "register")}`;
      return html(
        "div",
        { class: "title", style: spanStyle(pane.geometry.pressure[index]), title },
        `${name}\nof ${registers}`,
      );
    });
    return [titles, drawLaneHeads(pane, this.scroller, pane.allocation.lines[this.line])];
  }

  #placeBar(pane) {
    const { bar, geometry, lanesWidth } = pane;
    bar.hidden = !this.shown.includes(pane) || lanesWidth <= geometry.lanes.width + 1;
    if (bar.hidden) return;
    bar.style.cssText = spanStyle(geometry.lanes);
    bar.firstChild.style.width = `${lanesWidth}px`;
    if (pane.barAt !== pane.scrolled) bar.scrollLeft = pane.barAt = pane.scrolled;
  }

  #makeDivider() {
    const divider = html("div", {
      role: "separator",
      tabindex: 0,
      "aria-orientation": "vertical",
      "aria-label": "Width of the code",
    });
    const moveTo = (width) => {
      this.#share = clamp(width / this.shown[0].geometry.whole.width, 0.1, 0.9);
      this.draw();
    };
    onDrag(divider, (event) => moveTo(event.clientX - this.element.getBoundingClientRect().left));
    divider.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -DIVIDER_STEP, ArrowRight: DIVIDER_STEP }[event.key];
      if (!step) return;
      event.preventDefault();
      moveTo(this.shown[0].geometry.code.width + step);
    });
    return divider;
  }

  #paneAt(event) {
    const x = event.clientX - this.element.getBoundingClientRect().left;
    return this.shown.findLast((pane) => pane.geometry.whole.left <= x) ?? this.active;
  }

  #click(event) {
    const line = this.scroller.lineAt(event);
    // Drawing afresh would undo a selection of text.
    if (line >= this.scroller.count || !getSelection().isCollapsed) return;
    [this.line, this.active] = [line, this.#paneAt(event)];
    if (!this.follow(event.target)) this.update();
  }

  /** Selects the value, or goes to the block, that `element` names. Returns whether it names one. */
  follow(element) {
    const { value, block } = element.closest("[data-value], [data-block]")?.dataset ?? {};
    if (value) {
      this.select(value);
      this.update();
    } else if (block) {
      const { first } = this.active.allocation.blocks.find(({ name }) => name === block);
      this.jump(() => this.goTo(first.line));
    }
    return Boolean(value || block);
  }

  #wheel(event) {
    const across = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (!event.shiftKey && Math.abs(across) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    this.scrollLanes(across, this.#paneAt(event));
  }
}
