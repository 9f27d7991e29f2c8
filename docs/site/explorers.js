// Plays the frames that record.py drew. A frame has a picture, a sentence, and the stop at which
// each control stands. This is no module, since a page opened from a folder may not load one.

(() => {
  const GLANCE = 12; // pictures to fetch for a reader who has come near, and touched nothing
  const AT_ONCE = 4; // pictures on their way
  const BEAT = 300; // milliseconds for each frame of Play
  const FAILED = "That picture could not be loaded, so the setting is as it was.";

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  /** Change a text only if it differs, or a screen reader would say it again. */
  function write(node, text) {
    if (node.textContent !== text) node.textContent = text;
  }

  const least = (items, size) => items.reduce((a, b) => (size(b) < size(a) ? b : a));

  /** Each control that differs counts 1, and up to 1 more for how far it would have to go. */
  function distance(controls, from, to) {
    let sum = 0;
    controls.forEach(({ isMenu, texts }, i) => {
      if (from[i] !== to[i]) sum += 1 + (isMenu ? 1 : Math.abs(from[i] - to[i]) / texts.length);
    });
    return sum;
  }

  /** A labelled slider or menu, whose value is the number of a stop. */
  function makeControl({ name, label, isMenu, texts }) {
    const input = isMenu
      ? make("select", { name }, ...texts.map((text, stop) => new Option(text, stop)))
      : make("input", { name, type: "range", max: texts.length - 1 });
    const readout = make("b", { ariaHidden: "true", hidden: isMenu });
    const row = make("label", {}, make("span", {}, label), input, readout);
    input.ariaLabel = label;
    function put(stop) {
      input.value = stop;
      if (!isMenu) input.ariaValueText = readout.textContent = texts[stop];
    }
    return { name, label, isMenu, texts, input, row, put };
  }

  class RecordedExplorer {
    constructor(script) {
      const { controls, presets, advancing, frames } = JSON.parse(script.textContent);
      this.box = script.closest(".explorer");
      this.screen = this.box.querySelector(".wide-picture");
      this.sentence = this.box.querySelector(".explorer-sentence");
      this.alt = this.screen.querySelector("img").alt;
      this.controls = controls.map(makeControl);
      const folder = script.dataset.frames;
      this.frames = frames.map((frame, i) => ({ ...frame, url: `${folder}/${i}.webp` }));
      this.presets = presets;
      // `wanted` runs ahead of `shown` while its picture is on the way.
      this.wanted = this.shown = this.frames[0];
      this.asked = this.shown.stops; // where the live explorer's controls would stand
      this.held = undefined; // the control that was moved last
      this.allowance = 0;
      this.build(advancing);
      this.putControls();
      this.watch();
    }

    build(advancing) {
      const button = (name, onclick) => make("button", { type: "button", onclick }, name);
      const place = (name) => this.controls.findIndex((control) => control.name === name);
      this.step = place("step");
      this.playButton = button("Play", () => this.play(!this.playing));
      const buttons = [
        ...(this.step < 0 ? [] : [this.playButton]),
        ...Object.entries(advancing).map(([name, control]) =>
          button(name, () => this.advance(place(control))),
        ),
        ...Object.keys(this.presets).map((name) => button(name, () => this.press(name))),
        button("Reset", () => this.jump(this.frames[0], this.frames[0].stops)),
      ];
      this.controls.forEach(({ input }, i) => {
        input.oninput = () => {
          this.play(false);
          this.move(i, Number(input.value));
        };
      });
      this.box.prepend(
        make("div", { className: "explorer-controls" }, ...this.controls.map(({ row }) => row)),
        make("div", { className: "explorer-buttons" }, ...buttons),
      );
      this.remark = make("p", { className: "explorer-remark", role: "status" });
      this.sentence.after(this.remark);
      this.sentence.role = "status";
      Object.assign(this.box, { role: "group", ariaLabel: "Explorer" });
      for (const note of this.box.querySelectorAll(".explorer-note")) note.hidden = !note.hidden;
    }

    watch() {
      const allow = (pictures) => {
        this.allowance = Math.max(this.allowance, pictures);
        this.request(this.wanted);
        this.fetchAhead();
      };
      const near = ([{ isIntersecting }]) => (isIntersecting ? allow(GLANCE) : this.play(false));
      new IntersectionObserver(near, { rootMargin: "400px" }).observe(this.box);
      for (const touch of ["focusin", "input", "click"])
        this.box.addEventListener(touch, () => {
          document.body.classList.add("exploring");
          allow(Infinity);
        });
    }

    /** Of the frames whose stops pass the test, the one that differs least from the present. */
    nearest(test) {
      const candidates = this.frames.filter(({ stops }) => test(stops));
      return least(candidates, ({ stops }) => distance(this.controls, this.wanted.stops, stops));
    }

    /** As in the live explorer, a preset leaves alone the menus that it does not name. */
    preset(name) {
      const { stops, names } = this.presets[name];
      const free = this.controls.map((control) => control.isMenu && !names.includes(control.name));
      return {
        frame: this.nearest((each) => each.every((stop, i) => free[i] || stop === stops[i])),
        asked: stops.map((stop, i) => (free[i] ? this.wanted.stops[i] : stop)),
      };
    }

    press(name) {
      const { frame, asked } = this.preset(name);
      this.jump(frame, asked);
    }

    jump(frame, asked) {
      this.play(false);
      this.held = undefined;
      this.asked = asked;
      this.want(frame);
    }

    move(control, stop) {
      // What followed at the start of a drag stays marked to its end.
      this.asked = [...(control === this.held ? this.asked : this.wanted.stops)];
      this.asked[control] = stop;
      this.held = control;
      this.want(this.nearest((stops) => stops[control] === stop));
    }

    advance(control) {
      this.move(control, (this.wanted.stops[control] + 1) % this.controls[control].texts.length);
    }

    play(on) {
      clearInterval(this.playing);
      const tick = () => {
        if (this.shown !== this.wanted) return;
        this.advance(this.step);
        const last = this.controls[this.step].texts.length - 1;
        if (this.wanted.stops[this.step] === last) this.play(false);
      };
      this.playing = on && setInterval(tick, BEAT);
      write(this.playButton, on ? "Pause" : "Play");
      this.sentence.ariaLive = on ? "off" : "polite";
      if (on) tick();
    }

    want(frame) {
      this.wanted = frame;
      if (frame.state === "failed") frame.state = undefined; // try again
      if (frame.state === "arrived") this.show();
      else this.screen.ariaBusy = "true";
      this.request(frame);
    }

    /** The picture, the sentence and the controls change here alone, and so together. */
    show() {
      this.shown = this.wanted;
      this.screen.replaceChildren(this.shown.picture);
      write(this.sentence, this.shown.sentence);
      this.putControls();
    }

    putControls(fault) {
      const moved = [];
      this.controls.forEach(({ label, texts, row, put }, i) => {
        const stop = this.shown.stops[i];
        put(stop);
        row.classList.toggle("followed", stop !== this.asked[i]);
        if (stop !== this.asked[i]) moved.push(`${label} to ${texts[stop]}`);
      });
      const also = `Also moved, to reach a recorded setting: ${moved.join(", ")}.`;
      write(this.remark, fault ?? (moved.length ? also : ""));
      this.screen.ariaBusy = "false";
    }

    request(frame) {
      if (frame.state) return;
      frame.state = "coming";
      frame.picture = make("img", { alt: this.alt, decoding: "sync", src: frame.url });
      frame.picture.onload = () => {
        frame.state = "arrived";
        if (frame === this.wanted) this.show();
        this.fetchAhead();
      };
      frame.picture.onerror = () => {
        frame.state = "failed";
        if (frame !== this.wanted) return;
        this.play(false);
        this.wanted = this.shown;
        this.asked = this.shown.stops;
        this.putControls(frame === this.shown ? "" : FAILED);
      };
    }

    /** The presets are one press away, so they come first, and then the rest, nearest first. */
    fetchAhead() {
      const presets = Object.keys(this.presets).map((name) => this.preset(name).frame);
      const far = (frame) =>
        presets.includes(frame) ? 0 : distance(this.controls, this.wanted.stops, frame.stops);
      const waiting = this.frames.filter(({ state }) => !state).sort((a, b) => far(a) - far(b));
      const coming = this.frames.filter(({ state }) => state === "coming").length;
      const requested = this.frames.length - waiting.length;
      const room = Math.min(AT_ONCE - coming, this.allowance - requested);
      for (const frame of waiting.slice(0, Math.max(room, 0))) this.request(frame);
    }
  }

  for (const script of document.querySelectorAll("script[data-frames]"))
    new RecordedExplorer(script);
})();
