// The page's address: `#NAME?nth=2&side=2&line=12&value=v3`, in which only the name is needed.

/** Browsers refuse a page that changes its address at every repeat of a key. */
const ADDRESS_MILLISECONDS = 150;

class Address {
  #due = null;

  /** `entries` are the functions, and `place()` gives `{ entry, side, line, value }` as they are now. */
  constructor(entries, place) {
    Object.assign(this, { entries, place });
  }

  /** The place that the address names, and its `problems` in words. `entry` is null if it names none. */
  read() {
    this.cancel();
    const hash = location.hash.slice(1);
    const cut = hash.lastIndexOf("?");
    // A browser escapes some characters of an address and not others, so the name is decoded.
    const decoded = (text) =>
      new URLSearchParams(`name=${text.replace(/[&+]/g, encodeURIComponent)}`).get("name");
    const named = (text) => this.#named(decoded(text));
    // A `?` that was typed into the address may be a part of the name.
    const hasFields = cut >= 0 && (named(hash.slice(0, cut)).length > 0 || !named(hash).length);
    const name = decoded(hasFields ? hash.slice(0, cut) : hash);
    const fields = new URLSearchParams(hasFields ? hash.slice(cut + 1) : "");
    const [namesakes, problems] = [this.#named(name), []];
    const index = (field) => {
      const text = fields.get(field) ?? "1";
      if (/^[1-9]\d*$/.test(text)) return Number(text) - 1;
      problems.push(`In the link, “${field}” must be a number from 1 on, and is “${text}”.`);
      return 0;
    };
    const [nth, side, line] = ["nth", "side", "line"].map(index);
    for (const field of fields.keys()) {
      if (!["nth", "side", "line", "value"].includes(field))
        problems.push(`The link has “${field}”, which means nothing here.`);
    }
    if (namesakes.length === 0 && hash !== "") problems.push(`There is no function “${name}”.`);
    else if (nth >= namesakes.length && hash !== "")
      problems.push(`There is no function “${name}” number ${nth + 1}, only ${namesakes.length}.`);
    const [entry, value] = [namesakes[nth] ?? null, fields.get("value")];
    return { entry, side, line: fields.has("line") ? line : null, value, problems };
  }

  #named(name) {
    return this.entries.filter((entry) => entry.name === name);
  }

  get #hash() {
    const { entry, side, line, value } = this.place();
    const nth = this.#named(entry.name).indexOf(entry);
    const fields = [
      nth > 0 && `nth=${nth + 1}`,
      side > 0 && `side=${side + 1}`,
      `line=${line + 1}`,
      value && `value=${value}`,
    ];
    return `#${encodeURIComponent(entry.name)}?${fields.filter(Boolean).join("&")}`;
  }

  /** Brings the address up to date soon. */
  follow() {
    this.#due ??= setTimeout(() => this.#replace(), ADDRESS_MILLISECONDS);
  }

  cancel() {
    clearTimeout(this.#due);
    this.#due = null;
  }

  #replace() {
    this.cancel();
    history.replaceState(null, "", this.#hash);
  }

  /** Runs `go`, so that Back returns to where the page was before it. */
  jump(go) {
    if (this.#due) this.#replace();
    const before = this.#hash;
    go();
    if (this.#hash === before) return;
    this.cancel();
    history.pushState(null, "", this.#hash);
  }
}
