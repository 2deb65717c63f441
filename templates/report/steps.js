// Back returns to the place that the reader left: its scroll position, its open failures and its focus.
const placesLeft = new Map();

function step(address) {
  const key = Math.random();
  const focused = document.activeElement;
  const opened = [...document.querySelectorAll("details[open]")];
  placesLeft.set(key, { top: scrollY, opened, focused, section: focused.closest("[id]") });
  history.replaceState(key, "");
  history.pushState(null, "", address);
}

function returnTo({ top, focused, section }) {
  // Lists are made anew for each view, so a link in one has a successor.
  const successor = () => [...section.querySelectorAll("a")].find((link) => link.isEqualNode(focused));
  (focused.isConnected ? focused : section && successor())?.focus({ preventScroll: true });
  scrollTo(0, top);
}
