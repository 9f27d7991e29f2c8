// Gives each numbered step a button, which sets it up and shows its words above the picture.

import { button, make, write } from "./elements.js";

const SENTENCE_LINES = 2; // of the sentence, that must be on screen with a step

export class Guide {
  constructor(explorer, steps) {
    this.explorer = explorer;
    this.steps = steps;
    this.items = [...listBelow(explorer.box).children];
    this.title = make("b", {});
    this.words = make("div", { className: "explorer-words" });
    this.back = button("‹", () => this.open(this.number - 1), { ariaLabel: "Previous step" });
    this.next = button("›", () => this.open(this.number + 1), { ariaLabel: "Next step" });
    const close = button("Close", () => this.close(), { ariaLabel: "Close the step" });
    const bar = make("div", { className: "explorer-bar" }, this.title, this.back, this.next, close);
    this.card = make("div", { className: "explorer-step", hidden: true, tabIndex: -1 });
    this.card.append(bar, this.words);
    this.buttons = make("div", { className: "explorer-buttons", hidden: true });
    explorer.screen.element.before(this.card);
    explorer.sentence.before(this.buttons);
    this.items.forEach((item, number) => {
      const setUp = () => this.open(number);
      item.append(button(`Set up step ${number + 1}`, setUp, { className: "explorer-set-up" }));
    });
  }

  open(number) {
    const { explorer } = this;
    const { start, panels, controls, buttons } = this.steps[number];
    this.number = number;
    write(this.title, `Step ${number + 1} of ${this.steps.length}`);
    this.back.disabled = number === 0;
    this.next.disabled = number === this.steps.length - 1;
    const words = this.items[number].cloneNode(true);
    words.querySelector(".explorer-set-up").remove();
    this.words.replaceChildren(...words.childNodes);
    // With Reset beside a preset, the reader can go to and fro and see what it changes.
    const hasPreset = buttons.some((name) => name in explorer.recording.presets);
    const names = new Set(hasPreset ? [...buttons, "Reset"] : buttons);
    this.buttons.replaceChildren(...[...names].map((name) => explorer.makeButton(name)));
    this.buttons.hidden = names.size === 0;
    this.mark(true, controls);
    explorer.jump(explorer.recording.at(start));
    this.fit(panels);
    explorer.screen.scrollTo(panels);
    this.card.focus({ preventScroll: true });
    this.card.scrollIntoView({ block: "start", behavior: "instant" });
  }

  close() {
    this.buttons.hidden = true;
    this.mark(false, []);
    this.explorer.screen.restoreSize();
    this.explorer.box.focus({ preventScroll: true });
  }

  mark(isOpen, spokenOf) {
    this.card.hidden = !isOpen;
    this.explorer.box.classList.toggle("guided", isOpen);
    for (const { name, row } of this.explorer.controls)
      row.classList.toggle("spoken-of", spokenOf.includes(name));
  }

  /** Shrink the picture until all from the step's words to the sentence's start is on screen. */
  fit(panels) {
    const { screen, sentence } = this.explorer;
    screen.restoreSize();
    screen.makeRoomFor(panels);
    const header = Number.parseFloat(getComputedStyle(document.documentElement).scrollPaddingTop);
    const lines = SENTENCE_LINES * Number.parseFloat(getComputedStyle(sentence).lineHeight);
    const between = sentence.getBoundingClientRect().top - this.card.getBoundingClientRect().top;
    screen.shrinkBy(header + between + lines - innerHeight);
  }
}

/** The first numbered list after the explorer's cell. */
function listBelow(box) {
  let below = box.closest(".cell");
  while (below.tagName !== "OL") below = below.nextElementSibling;
  return below;
}
