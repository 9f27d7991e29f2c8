// A phone shows no scroll bar, so put a hint beside each formula, picture or table that is wider
// than its box. The hint stands outside the box and asks for no width. If it could change what is
// measured here, it would switch itself on and off for ever.

addEventListener("load", async () => {
  const hintedBelow = "div.math mjx-container, span.math, .wide-picture";
  // The end of a table or of printed text may be screens away.
  const hintedAbove =
    ".pst-scrollable-table-container, dl.py table, .cell_output :is(.text_html, .highlight pre)";
  const hints = new Map();

  function hidesSomething(box) {
    const padding = Number.parseFloat(getComputedStyle(box).paddingRight);
    return box.scrollWidth - padding > box.clientWidth + 1;
  }

  function addHint(box) {
    const hint = document.createElement("span");
    hint.className = "scroll-hint";
    hint.ariaHidden = "true";
    const whole = box.closest("div.math, .highlight") ?? box;
    if (box.matches(hintedBelow)) whole.after(hint);
    else whole.before(hint);
    hints.set(box, hint);
  }

  await window.MathJax?.startup?.promise;
  // A box also changes size as a folded solution opens, and as the phone turns.
  const sized = new ResizeObserver((entries) => {
    const boxes = entries.map(({ target }) => target);
    const scrolling = new Set(boxes.filter(hidesSomething));
    for (const box of boxes) {
      if (scrolling.has(box) && !hints.has(box)) addHint(box);
      hints.get(box)?.toggleAttribute("hidden", !scrolling.has(box));
    }
  });
  for (const box of document.querySelectorAll(`${hintedBelow}, ${hintedAbove}`)) sized.observe(box);
});
