// One control's row: a slider or a menu where it is free, and the way back where it is fixed.

import { button, make, write } from "./elements.js";

const SLOP = 6; // pixels that a finger must go sideways before it counts as a drag
const THUMB = 16; // pixels: a slider's ends are half of its thumb inside its box

export class Control {
  /** `move` is given the number of a stop, and `free` is called to leave a fixed setting. */
  constructor({ name, label, isMenu, texts }, move, free) {
    Object.assign(this, { name, label, isMenu, texts });
    this.input = isMenu
      ? make("select", { name }, ...texts.map((text, stop) => new Option(text, stop)))
      : make("input", { name, type: "range", max: texts.length - 1 });
    this.input.ariaLabel = label;
    this.input.oninput = () => move(Number(this.input.value));
    this.holder = isMenu ? this.input : track(this.input);
    this.wayBack = button("", free, { className: "explorer-way-back" });
    this.readout = make("b", {});
    this.heading = make("span", {}, label);
    const parts = [this.heading, this.holder, this.wayBack, this.readout];
    this.row = make("div", { className: "explorer-control" }, ...parts);
  }

  /** "p = 0.7" for the keep probability p, and the whole label if it ends in no symbol. */
  stated(stop) {
    const equals = this.isMenu ? " = " : "\u00a0=\u00a0"; // a number stays on its symbol's line
    return this.label.replace(/.* (.)$/u, "$1") + equals + this.texts[stop];
  }

  /** `changes` states what must change before the control is free, if anything must. */
  put(stop, changes) {
    const isFixed = changes.length > 0;
    this.input.value = stop;
    if (!this.isMenu) this.input.ariaValueText = this.texts[stop];
    write(this.readout, this.texts[stop]);
    this.readout.hidden = this.isMenu && !isFixed;
    this.readout.ariaHidden = String(!isFixed);
    this.holder.hidden = isFixed;
    this.wayBack.hidden = !isFixed;
    const words = `Fixed. Free it at ${changes.join(", ")}`;
    write(this.wayBack, isFixed ? words : "");
    this.wayBack.ariaLabel = `${this.label}: ${words}`;
  }
}

/** A slider jumps as a finger lands on it, even if that finger goes on to scroll the page.
    So it takes no pointers itself, and this box moves it at a tap or a sideways drag. */
function track(slider) {
  const box = make("div", { className: "explorer-track" }, slider);
  let landedAt;
  let isDragging = false;
  function follow({ clientX }) {
    const { left, width } = slider.getBoundingClientRect();
    const before = slider.value;
    slider.value = Math.round(((clientX - left - THUMB / 2) / (width - THUMB)) * slider.max);
    if (slider.value !== before) slider.dispatchEvent(new Event("input", { bubbles: true }));
  }
  box.onpointerdown = (event) => {
    if (event.button !== 0) return;
    box.setPointerCapture(event.pointerId);
    landedAt = { x: event.clientX, y: event.clientY };
    isDragging = event.pointerType === "mouse";
    if (isDragging) follow(event);
  };
  box.onpointermove = (event) => {
    if (!box.hasPointerCapture(event.pointerId)) return;
    const sideways = Math.abs(event.clientX - landedAt.x);
    if (sideways > Math.max(SLOP, Math.abs(event.clientY - landedAt.y))) isDragging = true;
    if (isDragging) follow(event);
  };
  box.onpointerup = (event) => {
    if (!box.hasPointerCapture(event.pointerId)) return;
    if (isDragging || Math.abs(event.clientY - landedAt.y) <= SLOP) follow(event);
  };
  box.onclick = () => slider.focus({ preventScroll: true }); // for the arrow keys
  return box;
}
