// The widget: its markup, its controls, and the loop that plays the runs and draws the views.
// `spec` comes from widget.py, the one home of the ranges, colours, sentences and shown code.

import { Exposure, shadesOf } from "./exposure.js";
import { Panel, signed } from "./panel.js";
import { clamp, RUNS, Runs } from "./runs.js";
import { decades, drawError, drawPhases, drawPlane, framing, mix, multiples } from "./views.js";
import { fill, lastMask, sentence, unexposed } from "./words.js";

const REPLAYED = 100; // the steps that a change of setting replays at once, within the frame
const SLOP = 6; // pixels that a finger may drift before it shows which way it is going
const THUMB = 16; // the width of a slider's thumb, whose centre stops short of the track's ends
const slider = (name, label) => `<label class="dp-slider"><span>${label}</span>
  <span class="dp-track"><input type="range" name="${name}" aria-label="${label}"></span>
  <b aria-hidden="true"></b></label>`;
const toggle = (name, label) =>
  `<label><input type="checkbox" role="switch" name="${name}">${label}</label>`;
const key = (role, label) => `<span><i class="dp-${role}"></i>${label}</span>`;
const MARKUP = `
  <div class="dp-views">
    <div class="dp-plane"><strong>${RUNS} runs on the averaged loss <em>drag the start</em></strong>
      <strong>Long exposure <em>stronger colour, more visits</em></strong>
      <div><canvas role="img" aria-label="The plane of the two coefficients: contours of the
        averaged loss, the runs, their exact ellipse and ridge's descent"></canvas>
      <button type="button" class="dp-handle"></button></div></div>
    <div class="dp-error"><strong>Mean squared error</strong>
      <div><canvas role="img" aria-label="The error against the step: simulated, exact, and the
        floor"></canvas></div></div>
    <div class="dp-phases"><strong>Phase diagram <em>drag</em></strong>
      <div><canvas role="img" aria-label="Phase diagram: where the variance and the mean diverge,
        over keep probability and step size"></canvas>
      <button type="button" class="dp-handle"></button></div></div>
  </div>
  <div class="dp-keys">${key("iterates", "runs")}${key("marked", "marked run")}
    ${key("theory", "exact")}${key("ridge", "ridge’s descent")}${key("target", "target")}
    ${key("wild", "variance diverges")}</div>
  <div class="dp-sliders">${slider("p", "keep probability p")}${slider("alpha", "step size α")}
    ${slider("correlation", "correlation")}</div>
  <div class="dp-buttons">
    <button type="button" name="pause"></button><button type="button" name="step">Step</button>
    <button type="button" name="restart">Restart</button>
    <span>${toggle("average", "Running average")}${toggle("exposure", "Long exposure")}</span></div>
  <p class="dp-mask" aria-live="polite"></p>
  <p class="dp-sentence" role="status"></p>
  <details><summary>Show code</summary><pre></pre></details>`;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

/** Change a text only if it differs, or a screen reader would say it again. */
function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** The book's colours, with the darkest lightened where the page's own text is light. */
function palette(root, book) {
  const ink = getComputedStyle(root).color;
  const dark = +ink.match(/[\d.]+/g)[1] > 140;
  const day = { faint: "#606873", paper: "#fff" };
  const night = { faint: "#A6ADB7", paper: "#16191d" };
  const brighter = { theory: "#CFE0FF", bound: "#F08DB8", target: "#FF8534", ridge: "#B98CF2" };
  const colors = { ...book, ink, ...(dark ? { ...night, ...brighter } : day) };
  for (const [role, color] of Object.entries(colors)) root.style.setProperty(`--${role}`, color);
  return { ...colors, shades: shadesOf(colors) };
}

/** Let the panel's handle be dragged, and nudged by arrow keys. */
function draggable(panel, { move, nudge, hold = () => {}, release = () => {} }) {
  const area = panel.canvas.parentElement;
  let grip = [0, 0]; // from the handle's centre to the finger, so that taking hold moves nothing
  const follow = ({ clientX, clientY }) => {
    const { x, y } = panel.canvas.getBoundingClientRect();
    move(...panel.from(clientX - x - grip[0], clientY - y - grip[1]));
  };
  area.onpointerdown = (event) => {
    const { x, y, width, height } = panel.handle.getBoundingClientRect();
    const gripped = event.target === panel.handle;
    grip = gripped ? [event.clientX - x - width / 2, event.clientY - y - height / 2] : [0, 0];
    // A finger on a canvas that lets the page scroll only counts as a tap.
    const scrolls = getComputedStyle(event.target).touchAction !== "none";
    if (event.button || (event.pointerType === "touch" && scrolls)) return;
    area.setPointerCapture(event.pointerId);
    hold();
    if (!gripped) follow(event);
  };
  area.onpointermove = (event) => area.hasPointerCapture(event.pointerId) && follow(event);
  area.onlostpointercapture = (event) => event.target === area && release();
  panel.canvas.onclick = (event) => {
    follow(event);
    release();
  };
  panel.handle.onkeydown = (event) => {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    nudge(...ARROWS[event.key]);
  };
}

/** Let a finger tap a slider or drag it sideways, and scroll the page if it goes up or down.
 * A slider would jump as the finger lands, so on a touch screen its track takes the finger. */
function slidable(input, choose) {
  const track = input.parentElement;
  let landing; // where the finger came down
  let sliding = false;
  const follow = ({ clientX }) => {
    const { x, width } = track.getBoundingClientRect();
    const share = clamp((clientX - x - THUMB / 2) / (width - THUMB), 0, 1);
    choose(Math.round(share * input.max));
  };
  const across = (event) => Math.abs(event.clientX - landing.clientX);
  const down = (event) => Math.abs(event.clientY - landing.clientY);
  input.oninput = () => choose(input.value);
  track.onpointerdown = (event) => {
    if (event.target === input || event.button) return;
    track.setPointerCapture(event.pointerId);
    landing = event;
    sliding = false;
  };
  track.onpointermove = (event) => {
    if (!track.hasPointerCapture(event.pointerId)) return;
    if (across(event) > SLOP && across(event) > down(event)) sliding = true;
    if (sliding) follow(event);
  };
  track.onpointerup = (event) => {
    if (track.hasPointerCapture(event.pointerId) && down(event) <= SLOP) follow(event);
  };
}

export function drawInto({ model, el }) {
  const { ranges, switches, noise, words, code, colors: book } = model.get("spec");
  const names = [...Object.keys(ranges), ...switches];
  const root = el.appendChild(document.createElement("div"));
  Object.assign(root, { className: "droplab-playground", innerHTML: MARKUP });
  Object.assign(root, { role: "group", ariaLabel: "Dropout playground" });
  root.onkeydown = (event) => {
    // JupyterLab would take the arrows and Enter. It may keep such keys as Shift+Enter.
    if (!(event.shiftKey || event.ctrlKey || event.metaKey)) event.stopPropagation();
  };
  const find = (selector) => root.querySelector(selector);
  const control = (name) => find(`[name=${name}]`);
  const views = ["plane", "error", "phases"].map((name) => new Panel(find(`.dp-${name}`)));
  const [plane, error, diagram] = views;

  // Sliders move over round values, so that a key press is a visible move and addresses are short.
  const powers = multiples(...ranges.alpha.map((end) => 40 * Math.log10(end)), 1);
  const stops = {
    p: multiples(...ranges.p, 0.01),
    alpha: [...new Set(powers.map((power) => +(10 ** (power / 40)).toPrecision(2)))],
    correlation: multiples(...ranges.correlation, 0.01),
  };
  const nearest = (name, value) => {
    const gaps = stops[name].map((stop) => Math.abs(stop - value));
    return gaps.indexOf(Math.min(...gaps));
  };
  const snap = (name, value, by = 0) => stops[name][nearest(name, value) + by] ?? value;

  const calm = matchMedia("(prefers-reduced-motion: reduce)");
  const night = matchMedia("(prefers-color-scheme: dark)");
  let runs, colors, mapped; // `mapped` is the correlation that the diagram was drawn for
  let plotted = [], described; // what the error's panel and the words last showed
  let delay = 0, strain = 0, turn = 0; // seconds a frame; frames of economy left; whose turn it is
  let whole, view; // the frame of all the runs; and what is shown: a frame, then decades
  let playing = !calm.matches || model.get("exposure"); // which builds up, but hardly moves
  let stepping = false, visible = false, holding = false, stale = true;
  let wanted = playing ? 0 : REPLAYED; // the step to show, unless the runs are lost before it
  let [blend, request, then] = [1, 0, 0]; // `blend` is how much of the latest step has been drawn

  function wake() {
    if (!request && visible) request = requestAnimationFrame(frame);
  }

  const exposable = () => runs.settings.exposure && runs.noisy && runs.lost < 0.7;

  function advance() {
    runs.step();
    if (exposable() && runs.k >= runs.stationary) runs.exposure ??= new Exposure(runs, plane);
    runs.exposure?.add(runs.beta);
  }

  /** Steps a second. Runs that an exposure is waiting for forget their start within seconds. */
  function pace() {
    if (runs.exposure) return runs.exposure.pace(runs.pace);
    return exposable() ? clamp(runs.stationary / 2, runs.pace, 6000) : runs.pace;
  }

  function replay() {
    const settings = Object.fromEntries(names.map((name) => [name, model.get(name)]));
    runs = new Runs(settings, noise);
    while (runs.k < Math.min(wanted, REPLAYED) && runs.lost < 0.3) advance();
    [blend, stale] = [1, false];
  }

  function describe() {
    const { settings } = runs, { p, alpha, start, average } = settings;
    described = settings;
    for (const name of Object.keys(stops)) {
      const input = control(name);
      Object.assign(input, { value: nearest(name, settings[name]), ariaValueText: settings[name] });
      write(input.parentElement.nextElementSibling, signed(+settings[name].toPrecision(3)));
    }
    for (const name of switches) control(name).checked = settings[name];
    root.classList.toggle("dp-exposed", settings.exposure);
    plane.handle.ariaLabel = `Start at ${start.join(", ")}. Drag, or use the arrow keys`;
    diagram.handle.ariaLabel = `Point at p ${p}, α ${alpha}. Drag, or use the arrow keys`;
    write(find(".dp-sentence"), sentence(runs, words));
    const python = { start: `[${start.join(", ")}]`, average: average ? "True" : "False" };
    write(find("pre"), fill(code, { ...settings, ...python }));
  }

  function frame(now) {
    const seconds = then ? Math.min((now - then) / 1000, 0.1) : 0;
    [request, then] = [0, now];
    if (!(plane.width > 0)) return; // hidden, or not yet laid out
    // Where a drag outruns the processor, the plane goes coarse and the other parts take turns.
    if (stale) delay += (seconds - delay) / 4;
    strain = stale && (strain || delay > 0.022) ? 8 : Math.max(strain - 1, 0);
    turn = (turn + 1) % 4;
    const due = (part) => !strain || part === turn;
    if (plane.coarse !== (strain > 0)) plane.resize(strain > 0);
    if (stale || runs.exposure?.fits(plane) === false) replay();
    colors ??= palette(root, book);
    if (!plane.stamp) plane.carve(colors.iterates);
    blend += seconds * (playing ? pace() : 5);
    for (; playing && blend > 1; blend--) {
      if (runs.lost > 0.95) runs = new Runs(runs.settings, noise); // nothing left to see: again
      advance();
      wanted = runs.k;
    }
    blend = Math.min(blend, 1);

    whole = holding ? view.slice(0, 4) : framing(runs, plane, whole);
    const goal = [...(runs.exposure?.frame ?? whole), ...decades(runs)];
    const arrived = !view || goal.every((value, i) => Math.abs(value - view[i]) < goal[2] / 5000);
    view = arrived || calm.matches ? goal : mix(view, goal, 1 - Math.exp(-10 * seconds));
    const stepped = stepping && runs.k > 0;
    drawPlane(plane, colors, runs, view, blend, stepped);
    const news = [colors, runs.exact, ...view.slice(4)]; // between steps the error is as it was
    if (due(0) && news.some((part, i) => part !== plotted[i])) {
      drawError(error, colors, runs, view.slice(4));
      plotted = news;
    }
    const { p, alpha, correlation } = runs.settings;
    if ((due(1) || mapped === undefined) && mapped !== correlation) {
      drawPhases(diagram, colors, correlation, ranges);
      mapped = correlation;
    }
    if (due(2) && described !== runs.settings) describe();
    diagram.place(diagram.at(p, alpha));
    root.classList.toggle("dp-developing", Boolean(runs.exposure));
    write(control("pause"), playing ? "Pause" : "Play");
    write(find(".dp-mask"), stepped ? lastMask(runs) : unexposed(runs));
    if (playing || strain || blend < 1 || view !== goal) wake();
    else then = 0;
  }

  function changed() {
    if (model.get("exposure") && !runs?.settings.exposure) play(true); // just switched on
    if (runs && (playing || runs.exposure)) wanted = REPLAYED; // skip to where the change shows
    stale = true;
    wake();
  }

  function set(settings) {
    for (const [name, value] of Object.entries(settings)) model.set(name, value);
    model.save_changes();
  }

  function restart() {
    [wanted, stale] = [0, true];
    wake();
  }

  function recolor() {
    [colors, mapped, plane.stamp] = [];
    wake();
  }

  function resize() {
    for (const panel of views) panel.resize();
    recolor();
    if (!holding) [whole, view] = []; // frame the plane afresh for its new size
    cancelAnimationFrame(request);
    frame(then); // at once, since resizing has blanked the canvases
  }

  function play(on) {
    [playing, stepping] = [on, false];
    wake();
  }

  const moveStart = (...point) =>
    set({ start: point.map((value) => +clamp(value, ...ranges.start).toFixed(2)) });
  draggable(plane, {
    move: moveStart,
    nudge: (...by) => moveStart(...model.get("start").map((value, i) => value + 0.1 * by[i])),
    hold() {
      holding = true; // the frame must not move under the finger
    },
    release() {
      holding = false;
      if (playing) restart();
      wake();
    },
  });
  draggable(diagram, {
    move: (p, alpha) => set({ p: snap("p", p), alpha: snap("alpha", alpha) }),
    nudge: (dx, dy) =>
      set({ p: snap("p", model.get("p"), dx), alpha: snap("alpha", model.get("alpha"), dy) }),
  });
  for (const [name, values] of Object.entries(stops)) {
    control(name).max = values.length - 1;
    slidable(control(name), (place) => set({ [name]: values[place] }));
  }
  for (const name of switches)
    control(name).onchange = ({ target }) => set({ [name]: target.checked });
  control("pause").onclick = () => play(!playing);
  control("restart").onclick = restart;
  control("step").onclick = () => {
    if (stale) replay();
    advance();
    [wanted, blend] = [runs.k, calm.matches ? 1 : 0];
    play(false);
    stepping = true;
  };
  night.onchange = recolor;
  const themed = new MutationObserver(recolor); // JupyterLab and the site switch by an attribute
  const attributeFilter = ["data-jp-theme-name", "data-theme", "theme", "class"];
  for (const node of [document.documentElement, document.body])
    themed.observe(node, { attributeFilter });
  for (const name of names) model.on(`change:${name}`, changed);
  const sized = new ResizeObserver(resize);
  const seen = new IntersectionObserver((entries) => {
    visible = entries.at(-1).isIntersecting;
    wake();
  });
  sized.observe(plane.canvas);
  seen.observe(root);
  Object.defineProperty(root, "runs", { get: () => runs }); // for tests, and for the curious

  return () => {
    visible = false;
    for (const observer of [themed, sized, seen]) observer.disconnect();
    for (const name of names) model.off(`change:${name}`, changed);
  };
}

export default { render: drawInto }; // anywidget takes any export named `render` for its old form
