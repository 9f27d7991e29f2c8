// On a phone the contents are a drawer, which the theme leaves over the heading that was chosen.

addEventListener("click", ({ target }) => {
  target.closest("dialog a[href^='#']")?.closest("dialog").close();
});
