// Creates and updates DOM elements. A string always becomes a text node and never markup, so data cannot inject HTML.

// flattenChildren flattens nested arrays of children, and drops null, undefined, false and "". It keeps the number 0.
const flattenChildren = (nodes) => nodes.flat(Infinity).filter((node) => node || node === 0);

// populate gives a new element its classes, attributes and children. If the first of args is a plain object,
// it holds the attributes. An attribute whose value is a function, such as onclick, becomes an event listener.
function populate(element, classes, args) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  const hasAttributes = args[0]?.constructor === Object;
  const attributes = hasAttributes ? args[0] : {};
  const children = hasAttributes ? args.slice(1) : args;
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value || value === 0) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...flattenChildren(children));
  return element;
}

// h creates an HTML element from a tag with classes, optional attributes, and children: h("a.quiet", { href }, "text").
// Children that are false or empty are left out, so a child can be written as `condition && element`.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return populate(document.createElement(tag), classes, rest);
}

// svg is like h, for SVG elements.
export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return populate(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

// setChildren gives a parent exactly these children. It leaves alone the children that are already in the right place.
export function setChildren(parent, ...nodes) {
  const children = flattenChildren(nodes);
  const wanted = new Set(children);
  preservingUserState(parent, () => {
    for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
    let next = parent.firstChild;
    for (const child of children) {
      if (child === next) next = next.nextSibling;
      else parent.insertBefore(typeof child === "object" ? child : new Text(child), next);
    }
  });
}

// preservingUserState runs an update of a parent's children. Afterwards it reopens each <details> with an id that
// was open. If the focused element has been replaced, it focuses the new element with the same link or text.
function preservingUserState(parent, update) {
  const focused = parent.contains(document.activeElement) && document.activeElement;
  const opened = new Set([...parent.querySelectorAll("details[id][open]")].map((details) => details.id));
  update();
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (focused && focused !== document.activeElement) {
    const isReplacement = (other) =>
      focused.href ? other.href === focused.href : other.textContent === focused.textContent;
    [...parent.querySelectorAll(focused.localName)].find(isReplacement)?.focus({ preventScroll: true });
  }
}

// memoize returns a function that computes its result once for each object.
// The event stream replaces a cluster's object when the cluster changes, so the result is never out of date.
export function memoize(compute) {
  const results = new WeakMap();
  return (item) => {
    if (!results.has(item)) results.set(item, compute(item));
    return results.get(item);
  };
}
