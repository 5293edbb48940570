// Every element is made here, and a string is only ever a text node.

const present = (nodes) => nodes.flat(Infinity).filter((node) => node || node === 0);

function build(element, classes, rest) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value || value === 0) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(rest));
  return element;
}

// h("a.quiet", {href}, "text") makes an element. Children that are false or empty are left out.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

// arrange gives a parent these children, and touches only those that are out of place.
export function arrange(parent, ...nodes) {
  const children = present(nodes),
    wanted = new Set(children);
  keepingPlace(parent, () => {
    for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
    let next = parent.firstChild;
    for (const child of children) {
      if (child === next) next = next.nextSibling;
      else parent.insertBefore(typeof child === "object" ? child : new Text(child), next);
    }
  });
}

// An update must not take away the focus, or close what a reader has opened.
function keepingPlace(parent, update) {
  const focused = parent.contains(document.activeElement) && document.activeElement;
  const opened = new Set([...parent.querySelectorAll("details[id][open]")].map((details) => details.id));
  update();
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (focused && focused !== document.activeElement) {
    const isSuccessor = (other) =>
      focused.href ? other.href === focused.href : other.textContent === focused.textContent;
    [...parent.querySelectorAll(focused.localName)].find(isSuccessor)?.focus({ preventScroll: true });
  }
}

// remembered returns a function that makes the element of an item once for each of its versions.
export function remembered(make) {
  const made = new WeakMap();
  return (item) => made.get(item) ?? made.set(item, make(item)).get(item);
}
