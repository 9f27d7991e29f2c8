// A canvas with axes, and the marks that the views are made of. Marks are placed in pixels.

import { clamp } from "./runs.js";

export const signed = (number) => String(number).replace("-", "−");

export class Panel {
  constructor(figure) {
    this.canvas = figure.querySelector("canvas");
    this.handle = figure.querySelector("button");
    this.pen = this.canvas.getContext("2d");
    // Each exposure reuses this, since a drag starts a new one at every frame.
    this.film = document.createElement("canvas");
  }

  resize(coarse = false) {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const density = devicePixelRatio > 1 && !coarse ? 2 : 1;
    Object.assign(this.canvas, { width: width * density, height: height * density });
    this.pen.scale(density, density);
    Object.assign(this.pen, { lineJoin: "bevel", textBaseline: "middle" });
    this.pen.font = `${width < 240 ? 11 : 12}px system-ui, sans-serif`;
    Object.assign(this, { coarse, axes: "", stamp: undefined });
    const left = width < 240 ? 34 : 40;
    Object.assign(this, { density, left, right: width - 1, top: 5, bottom: height - 20 });
    Object.assign(this, { width: this.right - this.left, height: this.bottom - this.top });
  }

  /** One run's dot. Copying it to whole pixels is far quicker than filling 500 circles. */
  carve(color) {
    const radius = this.density * (this.width < 400 ? 2 : 2.5);
    this.stamp = Object.assign(document.createElement("canvas"), { width: 2 * radius });
    this.stamp.height = 2 * radius;
    const pen = Object.assign(this.stamp.getContext("2d"), { fillStyle: color, globalAlpha: 0.55 });
    pen.arc(radius, radius, radius, 0, 2 * Math.PI);
    pen.fill();
  }

  snap(pixel) {
    return Math.round(pixel * this.density) / this.density;
  }

  /** Clear, draw axes given as {scale, low, high, ticks, write}, and call `marks` inside them. */
  draw(colors, across, up, marks) {
    const { pen, left, right, top, bottom, width, height } = this;
    const [[x, unX], [y, unY]] = [[across, left, width], [up, bottom, -height]].map(
      ([{ scale: [to, back], low, high }, origin, length]) => {
        const [zero, gain] = [to(low), length / (to(high) - to(low))];
        return [
          (value) => clamp(origin + gain * (to(value) - zero), -1e5, 1e5),
          (pixel) => back(zero + clamp((pixel - origin) / length, 0, 1) * (length / gain)),
        ];
      },
    );
    // Text is slow to draw, so the ticks stay until the axes move.
    const axes = `${[across.low, across.high, up.low, up.high]}`;
    if (axes !== this.axes || colors !== this.colors) {
      this.at = (a, b) => [x(a), y(b)];
      this.from = (a, b) => [unX(a), unY(b)];
      Object.assign(this, { axes, colors });
      pen.clearRect(0, 0, right + 2, bottom + 50);
      for (const tick of across.ticks) {
        const align = x(tick) > right - 12 ? "right" : "center";
        this.text(signed(tick), [x(tick), bottom + 11], "faint", align);
      }
      for (const tick of up.ticks)
        this.text((up.write ?? signed)(tick), [left - 5, y(tick)], "faint", "right");
      const [wall, ground] = [left - 0.5, bottom + 0.5];
      this.line([[wall, top], [wall, ground], [right, ground]], "muted", { width: 1 });
    }
    pen.clearRect(left, top, width, height);
    pen.save();
    pen.beginPath();
    pen.rect(left, top, width, height);
    pen.clip();
    marks();
    pen.restore();
  }

  /** Stroke the current path, or fill it if `width` is 0. */
  paint(role, { width = 2, alpha = 1, dash = [] } = {}) {
    const { pen } = this;
    pen.globalAlpha = alpha;
    pen.strokeStyle = pen.fillStyle = this.colors[role];
    pen.lineWidth = width || 1;
    pen.setLineDash(dash);
    if (width) pen.stroke();
    else pen.fill();
    pen.globalAlpha = 1;
  }

  line(points, role, look) {
    this.pen.beginPath();
    for (const [x, y] of points) this.pen.lineTo(x, y);
    this.paint(role, look);
  }

  /** Make the path of a covariance's ellipse, so many standard deviations out. */
  ellipse(centre, [xx, xy, yy], radius) {
    const [middle, spread] = [(xx + yy) / 2, Math.hypot((xx - yy) / 2, xy)];
    const radii = [middle + spread, middle - spread].map((v) => radius * Math.sqrt(Math.max(v, 0)));
    this.pen.beginPath();
    if (radii[0] > 2e4) return; // far outside the view, and slow to draw
    this.pen.ellipse(...centre, ...radii, Math.atan2(2 * xy, xx - yy) / 2, 0, 2 * Math.PI);
  }

  dot([x, y], role, radius) {
    this.pen.beginPath();
    if (role === "ridge") this.pen.rect(x - radius, y - radius, 2 * radius, 2 * radius);
    else this.pen.arc(x, y, radius, 0, 2 * Math.PI);
    this.paint("paper");
    this.paint(role, { width: 0 });
  }

  text(words, [x, y], role = "ink", align = "left", halo = false) {
    const { pen, colors } = this;
    Object.assign(pen, { textAlign: align, fillStyle: colors[role], strokeStyle: colors.paper });
    pen.lineWidth = 3;
    pen.setLineDash([]);
    if (halo) pen.strokeText(words, x, y);
    pen.fillText(words, x, y);
  }

  place([x, y]) {
    const [across, down] = [clamp(x, this.left, this.right), clamp(y, this.top, this.bottom)];
    this.handle.style.translate = `${across}px ${down}px`;
  }
}
