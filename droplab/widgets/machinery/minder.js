// Looks after the explorer that holds it: shows when its kernel is gone, and passes on a number
// typed beside a slider, which ipywidgets would show and ignore.

const GONE = ["restarting", "autorestarting", "terminating", "dead"];
// With no kernel, plain Run All Cells erases the outputs and runs one cell at most.
const REVIVE = "choose Kernel ▸ Restart Kernel and Run All Cells. What you have typed stays.";
const DEAD = `This explorer has lost its kernel. To wake it, ${REVIVE}`;
const AWAY = `This explorer cannot reach its kernel. Start Jupyter again if it has stopped. Then ${REVIVE}`;

function watchKernel(kernel, box, notice) {
  // An explorer that was scrolled out of view may have missed the restart.
  let gone = box.classList.contains("jupyter-widgets-disconnected");
  const look = () => {
    gone ||= kernel.isDisposed || GONE.includes(kernel.status);
    const away = kernel.connectionStatus !== "connected";
    notice.textContent = gone ? DEAD : away ? AWAY : "";
    box.classList.toggle("droplab-dead", gone || away);
    for (const control of box.querySelectorAll(".widget-slider, button, input, select")) {
      control.inert = gone || away;
    }
  };
  const signals = [kernel.statusChanged, kernel.connectionStatusChanged, kernel.disposed];
  for (const signal of signals) signal.connect(look);
  look();
  return () => {
    for (const signal of signals) signal.disconnect(look);
  };
}

// ipywidgets writes each new value into a readout, and during play that would wipe what is being
// typed. So its writes are held back. The returned function gives the typed text, and lets the
// latest value through.
function holdWrites(readout) {
  let latest = readout.textContent;
  const hold = (text) => {
    latest = text;
  };
  Object.defineProperty(readout, "textContent", { set: hold, get: () => latest, configurable: true });
  return () => {
    delete readout.textContent;
    const typed = readout.textContent;
    readout.textContent = latest; // until the kernel moves the slider
    return typed;
  };
}

function watchReadouts(model, box, signal) {
  let release;
  let isEdited = false;
  const on = (type, action) => {
    const handle = (event) => event.target.matches(".widget-readout") && action(event);
    box.addEventListener(type, handle, { capture: true, signal });
  };
  on("focus", ({ target }) => {
    release = holdWrites(target);
    isEdited = false;
  });
  on("beforeinput", () => {
    isEdited = true;
  });
  on("keydown", (event) => {
    if (event.key === "Escape") isEdited = false;
    if (event.key === "Enter") event.preventDefault();
    if (["Enter", "Escape"].includes(event.key)) event.target.blur();
  });
  on("blur", ({ target }) => {
    const typed = release?.();
    const [, control] = target.parentElement.className.match(/droplab-control-(\S+)/) ?? [];
    if (isEdited && control) model.send({ control, typed });
  });
}

// The slider's own End key goes to where the end was before a typed number added a stop.
function watchEndKey(box, signal) {
  const toEnd = (event) => {
    if (event.key !== "End" || !event.target.matches(".noUi-handle")) return;
    event.preventDefault();
    event.stopPropagation();
    const slider = event.target.closest(".noUi-target").noUiSlider;
    slider.set(slider.options.range.max);
  };
  box.addEventListener("keydown", toEnd, { capture: true, signal });
}

function render({ model, el }) {
  const stop = new AbortController();
  const kernel = model.widget_manager?.kernel; // JupyterLab has one; other hosts may not
  el.setAttribute("role", "status");
  el.classList.add("droplab-minder");
  // The element is not yet inside its explorer.
  const placed = new ResizeObserver(() => {
    const box = el.closest(".droplab-explorer");
    if (!box) return;
    placed.disconnect();
    watchReadouts(model, box, stop.signal);
    watchEndKey(box, stop.signal);
    const [play, rewind] = box.querySelectorAll(".widget-play button"); // icons without names
    play?.setAttribute("aria-label", "Play or pause the steps");
    rewind?.setAttribute("aria-label", "Stop, and go to the first step");
    if (kernel?.statusChanged) stop.signal.onabort = watchKernel(kernel, box, el);
  });
  placed.observe(el);
  return () => {
    placed.disconnect();
    stop.abort();
  };
}

export default { render };
