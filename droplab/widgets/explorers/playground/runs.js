// The algorithm itself, run 500 times, beside the theory's forecast.

import { Moments, theory } from "./theory.js";

export const RUNS = 500;
export const HORIZON = 1000; // steps that the exact curves look ahead
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** True for every early step, and then for about so many in each doubling of the step. */
const spaced = (k, many) => k % 2 ** (31 - Math.clz32(1 + k / many)) === 0;

export class Runs {
  constructor(settings, noise) {
    const { p, alpha, correlation: c, start } = settings;
    // X = √G = [[a, b], [b, a]], and Y = X(1, 1) + noise.
    const [along, across] = [Math.sqrt(1 + c), Math.sqrt(1 - c)];
    const [a, b] = [(along + across) / 2, (along - across) / 2];
    const [y1, y2] = [along + noise[0], along + noise[1]];
    this.xty = [a * y1 + b * y2, b * y1 + a * y2];
    Object.assign(this, { settings, k: 0, lost: 0, word: 1 }, theory(settings, this.xty));
    this.beta = new Float64Array(2 * RUNS).map((_, i) => start[i % 2]);
    [this.dots, this.before] = [this.beta.slice(), this.beta.slice()]; // as shown: now, a step ago
    this.pace = clamp(4 / (alpha * p), 2, 400); // steps a second: small steps come quickly
    this.noisy = p < 1 && c !== 0; // whether the masks still kick a run that is on the target
    // By this step the start is forgotten: its trace in the slowest mode has shrunk by e¹⁰.
    this.stationary = Math.max(90, Math.ceil(10 / (alpha * p * (1 - p * Math.abs(c)))));

    const ahead = new Moments(settings, this.target);
    for (this.curve = []; ahead.k <= HORIZON; ahead.step())
      if (spaced(ahead.k, 20) || ahead.k === HORIZON) this.curve.push(ahead.now());
    this.moments = new Moments(settings, this.target);
    this.exact = this.exactBefore = this.curve[0];
    this.far = 25 + 4 * this.exact.error; // a run with a greater error is lost from view
    this.errors = [[0, this.exact.error]];
  }

  step() {
    const { p, alpha, correlation: c, average } = this.settings;
    const { beta, before: dots, dots: before, far } = this;
    const [g1, g2] = this.xty, [t1, t2] = this.target;
    const k = ++this.k, weight = 1 / k, bar = Math.round(p * 65536);
    let word = this.word, error = 0, lost = 0, d1 = 0, d2 = 0;
    for (let i = 2 * RUNS - 2; i >= 0; i -= 2) {
      // A hashed counter tosses the same coins at every setting, so the cloud moves smoothly.
      word = (word + 0x9e3779b9) | 0;
      let bits = Math.imul(word ^ (word >>> 16), 0x21f0aaad);
      bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
      bits ^= bits >>> 15;
      d1 = ((bits >>> 16) - bar) >>> 31; // 1 with probability p
      d2 = ((bits & 65535) - bar) >>> 31;
      const x = d1 * beta[i], y = d2 * beta[i + 1];
      beta[i] += alpha * d1 * (g1 - x - c * y);
      beta[i + 1] += alpha * d2 * (g2 - y - c * x);
      dots[i] = average ? before[i] + weight * (beta[i] - before[i]) : beta[i];
      dots[i + 1] = average ? before[i + 1] + weight * (beta[i + 1] - before[i + 1]) : beta[i + 1];
      const distance = (dots[i] - t1) ** 2 + (dots[i + 1] - t2) ** 2;
      error += distance;
      if (!(distance < far)) lost++;
    }
    Object.assign(this, { word, dots, before, kept: [d1, d2], exactBefore: this.exact });
    this.lost = this.stable ? 0 : lost / RUNS;
    this.moments.step();
    this.exact = this.moments.now();
    if (k > HORIZON && spaced(k, 20)) this.curve.push(this.exact);
    if (spaced(k, 3)) this.errors.push([k, error / RUNS]);
  }
}
