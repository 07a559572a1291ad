// Making elements. Text from the results enters only as text nodes, so it is never markup.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function shape(tag, attributes = {}) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** An object's name in its colour. Further boxes on one true object are "(2)", "(3)" and so on. */
function nameChip({ name, copy, colour }, prefix = "") {
  const chip = element("span", "name", prefix, name, copy ? ` (${copy})` : "");
  chip.style.background = colour;
  return chip;
}
