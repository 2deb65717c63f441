// The view is what the reader has chosen. It lives in the address, after the #, and nowhere else.
const FILTERS = ["q", "status", "owner", "label"];
const NO_OWNER = "(no owner)";

const currentView = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const addressOf = (view) => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;
const viewOf = (test) => ({ test: test.name, build: data.runs.length > 1 ? test.build : "" });
// The build only tells tests of one name apart. Since the link was made, its test may have moved to another shard.
const isInBuild = (view) => data.tests.some((test) => test.name === view.test && test.build === view.build);
const isChosen = (test, view) => test.name === view.test && (test.build === view.build || !isInBuild(view));

// Changes the address without moving the page. A change that is `slight` is no step of its own for Back.
function remember(changes, slight = false) {
  const address = addressOf({ ...currentView(), ...changes });
  if (address === (location.hash || "#")) return;
  if (slight) history.replaceState(null, "", address);
  else step(address);
}

function hasStatus(test, status) {
  if (status === "new") return Boolean(test.isNew);
  if (status === "flaky" && test.intermittent) return true;
  return test.status === status || kind(test.status) === status;
}

function filterOf(view) {
  const words = (view.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const wordsOf = (test) => (test.words ??= [test.name, test.owner, ...test.labels, test.device, remarks(test)].join(" ").toLowerCase());
  return (test) =>
    (!view.status || hasStatus(test, view.status)) &&
    (!view.owner || (test.owner || NO_OWNER) === view.owner) &&
    (!view.label || test.labels.includes(view.label)) &&
    words.every((word) => wordsOf(test).includes(word));
}
