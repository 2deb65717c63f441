const controlOf = (filter) => byId(filter === "q" ? "filter" : filter);

function showHeader() {
  document.title = data.headline;
  byId("headline").textContent = data.headline.replace(/(\d) /g, "$1\u00a0");
  byId("headline").className = data.green ? "passed" : "failed";
  const describe = ([build, host, started]) => [build, host && `on ${host},`, started && date(started)].filter(Boolean).join(" ");
  byId("runs").textContent = data.runs.map(describe).join(" \u00b7 ");
  for (const problem of data.problems) add(byId("problems"), "li", problem);
  byId("simulation").textContent = data.simulation;
}

function addOption(select, value) {
  add(select, "option", value).value = value;
}

function setUpFilters() {
  const statuses = data.tests.flatMap((test) => [test.isNew && "new", test.intermittent && "flaky", kind(test.status), test.status]);
  const choices = {
    status: statuses,
    owner: hasAny((test) => test.owner) ? data.tests.map((test) => test.owner || NO_OWNER) : [],
    label: data.tests.flatMap((test) => test.labels),
  };
  for (const [filter, values] of Object.entries(choices)) {
    for (const value of [...new Set(values)].filter(Boolean).sort()) addOption(byId(filter), value);
    byId(filter).hidden = !values.length;
  }
  for (const filter of FILTERS) {
    controlOf(filter).oninput = ({ target }) => {
      // Back undoes a whole search, and not each of its letters.
      const isStillTyping = filter === "q" && Boolean(currentView().q && target.value);
      remember({ [filter]: target.value, test: "", build: "" }, isStillTyping);
      showLists(currentView());
    };
  }
}

function showLists(view) {
  showFailures(view);
  showFindings(view);
  showTable(view);
}

// After the address has changed from outside: by a link, a reload, Back or Forward.
function showAddress() {
  const view = currentView();
  for (const filter of FILTERS) {
    const control = controlOf(filter);
    control.value = view[filter] ?? "";
    // A link made for another run may name a choice that this one lacks.
    if (view[filter] && control.value !== view[filter]) {
      addOption(control, view[filter]);
      Object.assign(control, { value: view[filter], hidden: false });
    }
  }
  const place = placesLeft.get(history.state);
  for (const box of failureBoxes.values()) box.open = Boolean(place?.opened.includes(box));
  showLists(view);
  const chosen = data.tests.filter((test) => isChosen(test, view));
  byId("gone").textContent = view.test && !chosen.length ? `This report has no test named ${view.test}. It was renamed or removed, or did not run.` : "";
  const failure = chosen.find((test) => test.attempts);
  // A lone failure is what the reader has come for.
  const boxes = byId("failures").querySelectorAll("details");
  if (!view.test && boxes.length === 1) boxes[0].open = true;
  if (place) returnTo(place);
  else if (failure) goTo(openFailure(failure).firstChild);
  else goTo(byId(chosen.length ? "tests" : view.test ? "gone" : "headline"));
}

function goTo(element) {
  element.focus({ preventScroll: true });
  if (element.closest("header")) scrollTo(0, 0);
  else element.scrollIntoView();
}

function visit(view) {
  step(addressOf(view));
  showAddress();
}

addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  link.focus({ preventScroll: true });
  // A link to the address that the page already has must still bring its test into view.
  if (link.href === location.href) history.replaceState(null, "");
  else step(link.href);
  showAddress();
});
addEventListener("popstate", showAddress);
history.scrollRestoration = "manual";
showHeader();
setUpFilters();
setUpTable();
setUpTimeline();
showAddress();
