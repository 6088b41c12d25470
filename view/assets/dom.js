// Making elements. Text only ever becomes text nodes and attribute values, never markup.

const SVG = "http://www.w3.org/2000/svg";

const byId = (id) => document.getElementById(id);

/** An HTML element. Attributes and children that are null, undefined or false are left out. */
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(SVG, tag), attributes, children);

const isGiven = (thing) => thing !== null && thing !== undefined && thing !== false;

function fill(element, attributes, children) {
  for (const name in attributes) {
    if (isGiven(attributes[name])) element.setAttribute(name, attributes[name]);
  }
  return setChildren(element, children);
}

function setChildren(element, children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (isGiven(child)) element.append(child);
  }
  return element;
}

function button(attributes, onClick, ...children) {
  const element = html("button", attributes, ...children);
  element.addEventListener("click", onClick);
  return element;
}

/** Calls `onMove` with each event of a drag that starts on `element`. */
function onDrag(element, onMove) {
  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    onMove(event);
  });
  element.addEventListener("pointermove", (event) => {
    if (element.hasPointerCapture(event.pointerId)) onMove(event);
  });
}

const classes = (...names) => names.filter(Boolean).join(" ");

const joined = (parts, separator) =>
  parts.flatMap((part, index) => (index > 0 ? [separator, part] : [part]));

const clamp = (number, least, most) => Math.max(least, Math.min(most, number));

const formatCount = new Intl.NumberFormat("en").format;

const plural = (number, noun) => (number === 1 ? noun : `${noun.replace(/y$/, "ie")}s`);

const counted = (number, noun) => `${formatCount(number)} ${plural(number, noun)}`;

const spanStyle = ({ left, width }) => `left:${left}px;width:${width}px`;

/** The class and the style that give an element the colour of `location`. */
function tint(location, ...names) {
  // Neighbours are a golden angle apart, and none is red.
  const hue = location.isRegister && 65 + ((location.register * 0.382 + 0.7) % 1) * 270;
  return {
    class: classes(location.isRegister ? "register" : location.kind, ...names),
    style: hue && `--hue:${Math.round(hue)}`,
  };
}

/** Makes the element `id` the active descendant of `container`, if it exists just now. */
function pointAt(container, id) {
  if (byId(id)) container.setAttribute("aria-activedescendant", id);
  else container.removeAttribute("aria-activedescendant");
}
