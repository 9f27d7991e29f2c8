// Plays the frames that record.py drew. A control moves only itself; a button may set several.

import { Control } from "./control.js";
import { button, make, write } from "./elements.js";
import { Guide } from "./guide.js";
import { Recording } from "./recording.js";
import { PictureScreen } from "./screen.js";

const GLANCE = 12; // pictures to fetch for a reader who has come near, and touched nothing
const BEAT = 300; // milliseconds for each frame of Play

class RecordedExplorer {
  constructor(script) {
    const data = JSON.parse(script.textContent);
    this.box = script.closest(".explorer");
    this.recording = new Recording(data, script.dataset.frames);
    this.advancing = data.advancing;
    this.frame = this.recording.opening;
    this.sentence = this.box.querySelector(".explorer-sentence");
    this.screen = new PictureScreen(this.box.querySelector(".wide-picture"), this.frame, data.shape);
    this.controls = data.controls.map(
      (control, i) => new Control(control, (stop) => this.move(i, stop), () => this.free(i)),
    );
    this.build();
    this.putControls();
    this.watch();
    if (data.steps.length > 0) new Guide(this, data.steps);
  }

  build() {
    const names = [...Object.keys(this.advancing), ...Object.keys(this.recording.presets), "Reset"];
    const buttons = names.map((name) => this.makeButton(name));
    const rows = this.controls.map(({ row }) => row);
    // The sentence changes its length, so nothing that can be touched comes after it.
    this.box.prepend(make("div", { className: "explorer-buttons" }, ...buttons));
    this.sentence.before(make("div", { className: "explorer-controls" }, ...rows));
    const numbers = this.controls.flatMap(({ isMenu, texts }) => (isMenu ? [] : texts));
    this.box.style.setProperty("--longest-number", Math.max(...numbers.map(({ length }) => length)));
    this.step = this.recording.placeOf("step");
    this.playButton = button("Play", () => this.play(!this.playing));
    this.controls[this.step]?.heading.append(this.playButton);
    this.sentence.role = "status";
    Object.assign(this.box, { role: "group", ariaLabel: "Explorer", tabIndex: -1 });
    for (const note of this.box.querySelectorAll(".explorer-note")) note.hidden = !note.hidden;
  }

  /** A preset, Reset, or a button such as New mask that moves one control on. */
  makeButton(name) {
    const press = () => {
      if (name in this.advancing) this.jump(this.following(this.advanced(name)));
      else this.jump(this.recording.afterPressing(name, this.frame));
    };
    return button(name, press, { value: name });
  }

  advanced(buttonName) {
    return this.recording.placeOf(this.advancing[buttonName]);
  }

  watch() {
    const near = (entries) => {
      if (!entries.at(-1).isIntersecting) this.play(false);
      else this.screen.fetchAhead(this.recording.neighbours(this.frame).slice(0, GLANCE));
    };
    new IntersectionObserver(near, { rootMargin: "400px" }).observe(this.box);
  }

  /** The frame at a control's next stop. After the last comes the first. */
  following(control) {
    const line = this.recording.line(this.frame, control);
    return line[(this.frame.stops[control] + 1) % line.length];
  }

  move(control, stop) {
    this.jump(this.recording.line(this.frame, control)[stop]);
  }

  free(control) {
    this.jump(this.recording.whereFree(this.frame, control));
    this.controls[control].input.focus({ preventScroll: true });
  }

  jump(frame) {
    this.play(false);
    this.show(frame);
  }

  play(on) {
    clearInterval(this.playing);
    const tick = () => {
      if (this.screen.isWaiting) return;
      this.show(this.following(this.step));
      const last = this.controls[this.step].texts.length - 1;
      if (this.frame.stops[this.step] === last) this.play(false);
    };
    this.playing = on && setInterval(tick, BEAT);
    write(this.playButton, on ? "Pause" : "Play");
    this.sentence.ariaLive = on ? "off" : "polite";
    if (on) tick();
  }

  show(frame) {
    this.frame = frame;
    this.screen.want(frame);
    this.screen.fetchAhead(this.recording.neighbours(frame));
    write(this.sentence, frame.sentence);
    this.putControls();
  }

  putControls() {
    const { recording, frame } = this;
    this.controls.forEach((control, i) => {
      control.put(frame.stops[i], this.changesToFree(i));
    });
    this.playButton.disabled = this.step < 0 || !recording.isFree(frame, this.step);
    for (const each of this.box.querySelectorAll(".explorer-buttons button")) {
      const name = each.value;
      if (name in this.advancing) each.disabled = !recording.isFree(frame, this.advanced(name));
      if (name in recording.presets)
        each.ariaCurrent = String(recording.afterPressing(name, frame) === frame);
    }
  }

  /** In words, what the other controls must be for this one to be free. */
  changesToFree(control) {
    if (this.recording.isFree(this.frame, control)) return [];
    const { stops } = this.recording.whereFree(this.frame, control);
    return this.controls.flatMap((other, i) =>
      stops[i] === this.frame.stops[i] ? [] : [other.stated(stops[i])],
    );
  }
}

for (const script of document.querySelectorAll("script[data-frames]")) new RecordedExplorer(script);
