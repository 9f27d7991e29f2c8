// The playground in a plain page, where the address stands in for Python.

import { drawInto } from "./controls.js";

/** The settings in an address. Only numbers in range get through; the rest keep their defaults. */
function fromAddress(hash, defaults, { ranges, switches }) {
  const given = new URLSearchParams(hash.slice(1));
  const settings = { ...defaults };
  for (const [name, [low, high]] of Object.entries(ranges)) {
    const values = (given.get(name) ?? "").split(",").map((text) => (text.trim() ? +text : NaN));
    const pair = name === "start";
    if (values.length === (pair ? 2 : 1) && values.every((value) => value >= low && value <= high))
      settings[name] = pair ? values : values[0];
  }
  for (const name of switches.filter((name) => /^(0|1|true|false)$/i.test(given.get(name))))
    settings[name] = /1|true/i.test(given.get(name));
  return settings;
}

/** The sliders' settings, and those of the others that differ from the page's own. */
function toAddress(state, defaults) {
  const always = ["p", "alpha", "correlation"];
  const told = (name) => always.includes(name) || `${state[name]}` !== `${defaults[name]}`;
  const spelled = (value) => (typeof value === "boolean" ? +value : value);
  const parts = Object.keys(defaults).filter(told).map((name) => `${name}=${spelled(state[name])}`);
  return `#${parts.join("&")}`;
}

/** Of several playgrounds on a page, the first has the address. */
export function mount(el, spec, defaults) {
  const addressed = el === document.querySelector(".droplab-page");
  const read = () => fromAddress(addressed ? location.hash : "", defaults, spec);
  const events = new EventTarget();
  const state = { spec, ...read() };
  let timer;
  const model = {
    get: (name) => state[name],
    on: (event, listener) => events.addEventListener(event, listener),
    set(name, value) {
      if (`${state[name]}` === `${value}`) return;
      state[name] = value;
      events.dispatchEvent(new Event(`change:${name}`));
    },
    save_changes() {
      clearTimeout(timer); // browsers refuse a new address at every frame
      const save = () => history.replaceState(null, "", toAddress(state, defaults));
      if (addressed) timer = setTimeout(save, 150);
    },
  };
  drawInto({ model, el });
  if (!addressed) return;
  if (location.hash.includes("=")) el.scrollIntoView({ block: "nearest" });
  addEventListener("hashchange", () => {
    if (document.getElementById(location.hash.slice(1))) return; // a link to a heading
    clearTimeout(timer);
    for (const [name, value] of Object.entries(read())) model.set(name, value);
  });
}
