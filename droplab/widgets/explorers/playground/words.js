// What the playground says. The templates come from wording.py, whose `sentence` has the same rule.

export const fill = (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]);
const THREE_DIGITS = { minimumSignificantDigits: 3, maximumSignificantDigits: 3 };
export const digits = new Intl.NumberFormat("en", THREE_DIGITS).format;

export function sentence({ settings, floor, critical, mean, stable, noisy }, words) {
  const { p, alpha, correlation, average } = settings;
  const past = (edge) => alpha > edge * (1 + 1e-9);
  let fate = average ? "averaged" : "floor";
  if (!noisy) fate = "noiseless";
  if (!stable) fate = "edge";
  if (past(critical)) fate = alpha < mean * (1 - 1e-9) ? "variance" : "swinging";
  if (past(mean)) fate = "mean";
  const text = words.setting + words[fate] + (average ? words.dots : "");
  const numbers = { floor: digits(floor), critical: digits(critical), mean: digits(mean) };
  const short = (value) => +value.toPrecision(10);
  const setting = { p: short(p), alpha: short(alpha), correlation: short(correlation) };
  return fill(text, { ...setting, ...numbers });
}

export function lastMask({ k, kept, settings }) {
  const [what, effect] = [
    ["dropped both features", "it stayed put"],
    ["dropped x2", "only x1’s coefficient could move"],
    ["dropped x1", "only x2’s coefficient could move"],
    ["dropped neither feature", "both coefficients could move"],
  ][kept[0] + 2 * kept[1]];
  return `At step ${k} the marked run ${what}${settings.average ? "" : `, so ${effect}`}.`;
}

/** Why there is no exposure to see, if one was asked for. */
export function unexposed({ settings, exposure, noisy, stationary }) {
  if (!settings.exposure || exposure) return "";
  if (!noisy) return "With no noise at the target, there is no lasting cloud to expose.";
  return `The exposure begins at step ${stationary}, unless the runs fly off.`;
}
