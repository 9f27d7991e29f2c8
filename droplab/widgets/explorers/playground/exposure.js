// A long exposure: how often the runs have visited each pixel of the plane, as a picture.

import { clamp, RUNS } from "./runs.js";

const FULL = 8000; // steps, after which the picture hardly changes

/** The middle and the length of an axis that holds the cloud and its ellipse, but no stray run. */
function extent(beta, target, i) {
  const errors = beta.filter((_, j) => j % 2 === i).map((value) => value - target[i]);
  const near = errors.filter((error) => Math.abs(error) < 3);
  const reach = Math.max(2.45 * Math.hypot(...near) / Math.sqrt(RUNS), 0.02);
  const [low, high] = [Math.min(-reach, ...near), Math.max(reach, ...near)];
  return [target[i] + (low + high) / 2, 1.2 * (high - low)];
}

export class Exposure {
  constructor({ beta, target }, { width, height, density, film }) {
    const [[cx, wide], [cy, tall]] = [0, 1].map((i) => extent(beta, target, i));
    Object.assign(this, { steps: 0, seen: 0, frame: [cx, cy, wide, tall] });
    this.image = new ImageData(width * density, height * density);
    this.visits = new Uint32Array(this.image.width * this.image.height);
    this.lit = []; // the pixels with a visit: a fern leaves most of them blank
    film.width = this.image.width;
    film.height = this.image.height;
    this.pen = film.getContext("2d");
  }

  /** Steps a second: slowly at first, so that the picture can be seen to come. */
  pace(usual) {
    return this.steps < FULL ? clamp(0.8 * this.steps, usual, 900) : usual;
  }

  fits({ width, height, density }) {
    return this.image.width === width * density && this.image.height === height * density;
  }

  add(beta) {
    if (this.steps === FULL) return;
    const { visits, lit, image: { width, height }, frame: [cx, cy, wide, tall] } = this;
    for (let i = 0; i < 2 * RUNS; i += 2) {
      const x = width * (0.5 + (beta[i] - cx) / wide);
      const y = height * (0.5 - (beta[i + 1] - cy) / tall);
      if (!(x >= 0 && x < width && y >= 0 && y < height)) continue;
      const pixel = Math.floor(y) * width + Math.floor(x);
      if (visits[pixel]++ === 0) lit.push(pixel);
      this.seen++;
    }
    this.steps++;
    this.shades = undefined;
  }

  /** The picture so far, in `shades` from faint to strong. */
  develop(shades) {
    if (shades === this.shades) return this.pen.canvas;
    const { visits, lit } = this, pixels = new Uint32Array(this.image.data.buffer);
    const usual = this.seen / lit.length;
    for (const pixel of lit) {
      const strength = visits[pixel] / (visits[pixel] + usual);
      pixels[pixel] = shades[Math.floor(shades.length * strength)];
    }
    this.pen.putImageData(this.image, 0, 0);
    this.shades = shades;
    return this.pen.canvas;
  }
}

/** The exposure's colours as pixels: the runs' blue, fading out one way and deepening the other. */
export function shadesOf({ iterates, theory }) {
  const strip = Object.assign(document.createElement("canvas"), { width: 256, height: 1 });
  const pen = strip.getContext("2d");
  pen.fillStyle = pen.createLinearGradient(0, 0, 256, 0);
  for (const [place, color] of [[0, `${iterates}20`], [0.45, iterates], [0.9, theory]])
    pen.fillStyle.addColorStop(place, color);
  pen.fillRect(0, 0, 256, 1);
  return new Uint32Array(pen.getImageData(0, 0, 256, 1).data.buffer);
}
