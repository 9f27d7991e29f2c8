// Small helpers for the page's elements.

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function button(text, onclick, properties) {
  return make("button", { type: "button", onclick, ...properties }, text);
}

/** Change a text only if it differs, or a screen reader would say it again. */
export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
