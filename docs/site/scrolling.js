// A phone shows no scroll bar, so mark each formula, picture or table that is wider than its box.

addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  // A box also changes size as a folded solution opens, and as the phone turns.
  const sized = new ResizeObserver((entries) => {
    for (const { target } of entries)
      target.classList.toggle("scrolls", target.scrollWidth > target.clientWidth + 1);
  });
  const boxes = [
    "div.math mjx-container, span.math, .wide-picture",
    ".pst-scrollable-table-container, dl.py table, .cell_output :is(.text_html, .highlight pre)",
  ];
  for (const box of document.querySelectorAll(boxes.join())) sized.observe(box);
});
