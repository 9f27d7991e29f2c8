// A menu of names or, if its value is a list, a checkbox for each name.

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

function render({ model, el }) {
  const isList = Array.isArray(model.get("value"));
  const menu = make(isList ? "fieldset" : "select", { ariaLabel: model.get("description") });
  const checkbox = (name) => {
    const label = make("label", { textContent: name });
    label.prepend(make("input", { type: "checkbox", value: name }));
    return label;
  };
  const option = (name) => new Option(name || "automatic", name);
  const mark = () => {
    const value = model.get("value");
    if (!isList) menu.value = value;
    for (const box of menu.querySelectorAll("input")) box.checked = value.includes(box.value);
  };
  const fill = () => {
    menu.replaceChildren(...model.get("options").map(isList ? checkbox : option));
    mark();
  };
  menu.onchange = ({ target }) => model.send({ name: target.value, checked: target.checked });
  model.on("change:options", fill);
  model.on("change:value", mark);
  fill();
  el.classList.add("jupyter-widgets", "widget-inline-hbox", "widget-dropdown", "droplab-names");
  el.append(make("span", { className: "widget-label", style: "width: 105px", textContent: menu.ariaLabel }), menu);
}

export default { render };
