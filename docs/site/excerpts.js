// Sphinx's search takes its excerpts from all of a page's text, with the theme's menus and the
// source of each formula. This gives it the article alone, with formulas as plain text.

addEventListener("DOMContentLoaded", () => {
  if (!document.getElementById("search-results")) return;
  const NOT_PROSE =
    "script, style, summary, .headerlink, .viewcode-link, .live-chapter, .explorer-note, .toctree-wrapper";
  const SYMBOLS = {
    alpha: "α", beta: "β", gamma: "γ", lambda: "λ", Lambda: "Λ", rho: "ρ", sigma: "σ", theta: "θ",
    approx: "≈", ell: "ℓ", ge: "≥", infty: "∞", le: "≤", ne: "≠", times: "×", to: "→",
  };

  /** A formula that is too involved for plain text is left out, and marked as such. */
  function plainFormula(source) {
    const text = source
      .trim()
      .slice(2, -2) // its brackets
      .replace(/\\(?:mathbb|mathrm|operatorname|text)\{(\w+)\}/g, "$1")
      .replace(/\\([a-z]+)/gi, (command, name) => SYMBOLS[name] ?? command)
      .replace(/\\tilde ?(\p{L})/gu, "$1\u0303")
      .replace(/\^2/g, "²");
    return /[\\{}^]/.test(text) ? "[formula]" : text;
  }

  function articleText(html, anchor) {
    const article = new DOMParser().parseFromString(html, "text/html").querySelector("article");
    for (const part of article.querySelectorAll(NOT_PROSE)) part.remove();
    for (const formula of article.querySelectorAll(".math"))
      formula.textContent = plainFormula(formula.textContent);
    const section = anchor && article.ownerDocument.getElementById(anchor.slice(1));
    return (section || article).textContent.replace(/\s+/g, " ").trim();
  }

  // biome-ignore lint/correctness/noUndeclaredVariables: Sphinx's searchtools.js declares it
  Search.htmlToText = articleText;
});
