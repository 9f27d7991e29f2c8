// Links to a heading of the same page, such as those in Contents.

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  // On a phone the contents are a drawer, which the theme leaves over the heading that was chosen.
  link.closest("dialog")?.close();

  // The playground keeps its setting where the heading's name would go. So go there by scrolling,
  // unless the reader has asked for the heading's own address, or for a new tab.
  const holdsSetting = location.hash.includes("=");
  const wantsAddress = link.matches(".headerlink") || event.ctrlKey || event.metaKey;
  const heading = document.getElementById(decodeURIComponent(link.hash.slice(1)) || "main-content");
  if (!holdsSetting || wantsAddress || !heading) return;
  event.preventDefault();
  history.pushState(null, ""); // so that Back returns here, as after any link
  heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
  heading.scrollIntoView();
});
