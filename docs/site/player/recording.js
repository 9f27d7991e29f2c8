// Which settings were recorded. A frame has a picture, a sentence, and `stops`: the number of the
// stop at which each control stands. A control is known by its place in `controls`.

export class Recording {
  constructor({ controls, presets, frames }, folder) {
    this.controls = controls;
    this.presets = presets;
    this.frames = frames.map((frame, i) => ({ ...frame, url: `${folder}/${i}.webp` }));
    this.opening = this.frames[0];
    this.byStops = new Map(this.frames.map((frame) => [frame.stops.join(), frame]));
  }

  at(stops) {
    return this.byStops.get(stops.join());
  }

  placeOf(name) {
    return this.controls.findIndex((control) => control.name === name);
  }

  /** The frames along one control, with the others as in this frame. Some may be missing. */
  line(frame, control) {
    return this.controls[control].texts.map((_, stop) =>
      this.at(frame.stops.map((present, i) => (i === control ? stop : present))),
    );
  }

  /** A control is free where each of its stops has a frame, and fixed elsewhere. */
  isFree(frame, control) {
    return this.line(frame, control).every(Boolean);
  }

  /** The frame in which a control is free that differs least from this one. */
  whereFree(frame, control) {
    const candidates = this.frames.filter(
      (each) => each.stops[control] === frame.stops[control] && this.isFree(each, control),
    );
    return this.nearestFirst(frame, candidates)[0];
  }

  /** Where a preset or Reset leads. A preset keeps the other menus, if that was recorded. */
  afterPressing(name, frame) {
    if (name === "Reset") return this.opening;
    const { stops, names } = this.presets[name];
    const isKept = (control) => control.isMenu && !names.includes(control.name);
    const kept = this.controls.map((control, i) => (isKept(control) ? frame.stops[i] : stops[i]));
    return this.at(kept) ?? this.at(stops);
  }

  /** The frames that one press or one drag can reach. A press needs its picture soonest. */
  neighbours(frame) {
    const presses = ["Reset", ...Object.keys(this.presets)];
    const pressed = presses.map((name) => this.afterPressing(name, frame));
    const dragged = this.controls.flatMap((_, control) =>
      this.isFree(frame, control) ? this.line(frame, control) : [],
    );
    return [...new Set([frame, ...pressed, ...this.nearestFirst(frame, dragged)])];
  }

  /** Each control that differs counts 1, and a little more for how far it would have to go. */
  nearestFirst(frame, others) {
    const distance = (other) => {
      let sum = 0;
      this.controls.forEach(({ texts }, i) => {
        const apart = Math.abs(frame.stops[i] - other.stops[i]) / texts.length;
        if (apart > 0) sum += 1 + apart / this.controls.length;
      });
      return sum;
    };
    return [...others].sort((a, b) => distance(a) - distance(b));
  }
}
