// Ties the list, the chart and the panels together, and starts the page.

/** Below this, the list covers the chart, as in page.css. */
const NARROW = matchMedia("(max-width: 760px)");

class Page {
  /** The step of a fault's path that was visited last. */
  step = null;

  constructor() {
    this.index = JSON.parse(byId("index").textContent);
    this.chart = new Chart(
      () => this.#moved(),
      (go) => this.address.jump(go),
    );
    this.list = new FunctionList(this.index, (entry) => this.#choose(entry));
    this.address = new Address(this.list.all, () => this.#place);
    this.#showList(this.list.all.length > 1 && !NARROW.matches);
    this.#nameToggles();
    this.#listen();
    listKeys();
    this.#followLink();
  }

  get #place() {
    const { panes, active, line } = this.chart;
    const value = active.story?.value.name;
    return { entry: this.list.opened, side: panes.indexOf(active), line, value };
  }

  #moved() {
    showCursor(this.chart);
    this.address.follow();
  }

  #listen() {
    const { chart } = this;
    const clicks = {
      "toggle-list": () => this.toggleList(),
      "toggle-lanes": () => this.toggleLanes(),
      "toggle-zoom": () => this.toggleZoom(),
      "toggle-theme": () => this.toggleTheme(),
      "show-help": () => byId("help").showModal(),
      "to-definition": () => goToDefinition(this),
      "to-previous": () => stepValue(this, false),
      "to-next": () => stepValue(this, true),
      "dismiss-link": () => this.#showProblems([]),
      line: (event) => {
        if (!getSelection().isCollapsed) return;
        chart.follow(event.target);
        chart.element.focus();
      },
    };
    for (const id in clicks) byId(id).addEventListener("click", clicks[id]);
    byId("search").addEventListener("input", () => this.#type());
    byId("search").addEventListener("keydown", (event) => this.#searchKey(event));
    document.addEventListener("keydown", (event) => runKey(this, event));
    addEventListener("popstate", () => this.#followLink());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
      this.#nameToggles(),
    );
  }

  /** Goes to the place that the address names, or as near to it as there is, and says what is amiss. */
  #followLink() {
    const { chart, list } = this;
    const { entry, side, line, value, problems } = this.address.read();
    const isBare = location.hash === "";
    this.open(entry ?? (isBare ? null : list.opened) ?? list.entries[0] ?? list.all[0]);
    if (entry && (side > 0 || line !== null || value !== null)) {
      const pane = chart.panes[side] ?? chart.panes[0];
      const { lines } = pane.allocation;
      if (side >= chart.panes.length) problems.push(`There is no side ${side + 1}.`);
      if (line >= lines.length)
        problems.push(`There is no line ${line + 1}, only ${formatCount(lines.length)}.`);
      chart.select(value);
      if (value !== null && !pane.story) problems.push(`There is no value “${value}”.`);
      const wanted = line ?? pane.story?.definition.line ?? chart.line;
      const shown = wanted < lines.length ? wanted : 0;
      chart.goTo(shown, pane);
    }
    if (!entry && !isBare) problems.push(`This is “${list.opened.name}”.`);
    // The address stays as it was given until the cursor moves.
    this.address.cancel();
    this.#showProblems(problems);
  }

  #showProblems(problems) {
    byId("link-problems").textContent = problems.join(" ");
    byId("bad-link").hidden = problems.length === 0;
  }

  #choose(entry) {
    this.#showProblems([]);
    this.address.jump(() => this.open(entry));
  }

  open(entry) {
    const { chart, index } = this;
    if (NARROW.matches) this.#showList(false);
    document.title = `${entry.name} · ${index.files[0]} · regproof`;
    byId("name").textContent = entry.name;
    this.list.markOpened(entry);
    chart.open(JSON.parse(byId(`function-${entry.id}`).textContent));
    showCosts(index, entry, chart);
    showFaults(this);
    chart.update();
    chart.scroller.measure();
    const { fault } = chart.active.allocation;
    if (fault) this.#showFault(fault);
    if (document.activeElement !== this.list.element) chart.element.focus();
  }

  chooseFault(pane, fault) {
    pane.allocation.chooseFault(fault);
    showFaults(this);
    this.chart.active = pane;
    this.chart.scroller.measure();
    this.#showFault(fault);
    this.chart.element.focus();
  }

  /** Goes to the fault, with as much of its path in view as fits. */
  #showFault({ path: steps, main }) {
    const { scroller, active } = this.chart;
    const lines = steps.map((step) => step.row.line);
    const [first, last] = [Math.min, Math.max].map((pick) => lines.reduce((a, b) => pick(a, b)));
    const reach = Math.max(0, scroller.page / 2 - 2);
    scroller.centre(clamp((first + last) / 2, main.row.line - reach, main.row.line + reach));
    active.revealLane(steps[0].location, steps[0].value, steps[0].position);
    this.goToStep(active, main);
  }

  goToStep(pane, step) {
    this.step = step;
    if (step.value) this.chart.select(step.value.name);
    this.chart.goTo(step.row.line, pane);
    pane.revealLane(step.location, step.value, step.position);
    this.chart.draw();
    announce(step.text);
  }

  /** The row that defines the value, or starts the block, of this name. */
  #named(name) {
    const { chart } = this;
    for (const pane of [chart.active, ...chart.panes]) {
      const { values, blocks } = pane.allocation;
      const thing =
        values.find((value) => value.name === name) ?? blocks.find((block) => block.name === name);
      if (thing) return { pane, thing };
    }
    return null;
  }

  /** What is typed filters the list, unless it names a value or a block. */
  #type() {
    const text = byId("search").value.trim();
    const isLocal = /^[vb]\d*$/.test(text) && (text.length === 1 || this.#named(text));
    this.list.filter(isLocal ? "" : text);
    byId("search").setAttribute("aria-invalid", this.list.entries.length === 0);
  }

  #searchKey(event) {
    if (event.key === "ArrowDown") {
      this.#showList(true);
      this.list.element.focus();
    } else if (
      event.key === "Escape" ||
      (event.key === "Enter" && this.#find(byId("search").value.trim()))
    ) {
      byId("search").value = "";
      this.#type();
      this.list.markOpened(this.list.opened);
      this.chart.element.focus();
    } else {
      return;
    }
    event.preventDefault();
  }

  /** Goes to what `text` names, and returns whether there is such a thing. */
  #find(text) {
    const { chart, list } = this;
    const { pane, thing } = this.#named(text) ?? {};
    if (thing) {
      this.address.jump(() => {
        if (thing.source) chart.select(text);
        chart.goTo((thing.first ?? pane.story.definition).line, pane);
      });
      return true;
    }
    const namesake = list.all.find(({ name }) => name === text);
    if (!namesake && (text === "v" || text === "b")) {
      announce(`Type the number of a ${text === "v" ? "value" : "block"} after ${text}`, true);
      return false;
    }
    const entry = namesake ?? list.entries[0];
    if (!entry) announce(`Nothing is called ${text}`, true);
    else if (text !== "") this.#choose(entry);
    return Boolean(entry);
  }

  #showList(isShown) {
    byId("sidebar").hidden = !isShown;
    byId("toggle-list").setAttribute("aria-expanded", isShown);
    this.list.scroller.measure();
  }

  toggleList() {
    const isShown = byId("sidebar").hidden;
    this.#showList(isShown);
    if (isShown) this.list.markOpened(this.list.opened);
    (isShown ? this.list : this.chart).element.focus();
  }

  toggleLanes() {
    this.chart.useLanes(this.chart.Layout === LanesByValue ? LanesByLocation : LanesByValue);
    this.#nameToggles();
  }

  toggleZoom() {
    const { chart } = this;
    chart.useLanes(chart.Layout, !chart.isZoomed);
    byId("toggle-zoom").setAttribute("aria-pressed", chart.isZoomed);
  }

  get #isDark() {
    const { theme } = document.documentElement.dataset;
    return theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  }

  toggleTheme() {
    document.documentElement.dataset.theme = this.#isDark ? "light" : "dark";
    this.#nameToggles();
  }

  /** Each button is named for what it would change to. */
  #nameToggles() {
    byId("toggle-theme").textContent = this.#isDark ? "Light" : "Dark";
    byId("toggle-lanes").textContent =
      this.chart.Layout === LanesByValue ? "By location" : "By value";
  }
}

globalThis.page = new Page();
