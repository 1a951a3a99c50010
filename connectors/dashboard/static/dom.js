// Views describe the page, and `patch` makes it so. Text only ever becomes text nodes, never markup.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = /^(on.+|scene|checked|value)$/;

/** h("a.button.quiet", { href }, "text", child, [children]). Null, undefined and false are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const props = rest[0]?.constructor === Object && !rest[0].tag ? rest.shift() : {};
  const className = [...classes, props.class].filter(Boolean).join(" ") || null;
  return { tag, props: { ...props, class: className }, children: rest };
}

/** Keeps the elements that stay, so that focus, typing and scrolling survive. A `key` tells siblings apart. */
export function patch(parent, children) {
  const wanted = children.flat(Infinity).filter((child) => child != null && child !== false);
  const spare = Map.groupBy(parent.childNodes, (node) => node.identity);
  const nodes = wanted.map((child) => {
    const identity = child.tag ? `${child.tag} ${child.props.key ?? child.props.class?.split(" ")[0]}` : "text";
    return spare.get(identity)?.shift() ?? Object.assign(create(child, parent), { identity });
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    update(node, wanted[index]);
  });
}

function create({ tag }, parent) {
  if (!tag) return document.createTextNode("");
  return tag === "svg" || parent.namespaceURI === SVG
    ? document.createElementNS(SVG, tag)
    : document.createElement(tag);
}

function update(node, child) {
  if (!child.tag) {
    if (node.data !== String(child)) node.data = child;
    return;
  }
  if (!child.tag.includes("-")) patch(node, child.children); // A custom element fills itself.
  const before = node.props ?? {};
  for (const name of Object.keys({ ...before, ...child.props })) {
    const value = child.props[name];
    if (value === before[name] || name === "key") continue;
    if (name === "value" && value === node.value) continue; // Setting it would wipe a half-typed date.
    if (PROPERTIES.test(name)) node[name] = value ?? (name === "value" ? "" : null);
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  node.props = child.props;
}

/** Whether two objects hold the very same things. */
export function same(one, other) {
  return Boolean(one && other) && Object.keys({ ...one, ...other }).every((key) => one[key] === other[key]);
}
