const ROWS_AT_ONCE = 200;
const urgency = (test) => (test.isNew ? -1 : ["failed", "flaky", "skipped", "passed"].indexOf(kind(test.status)));
const share = (test) => (test.parts ? Math.max(...test.parts.map(share)) : test.timeout ? test.seconds / test.timeout : 0);
const hasAny = (value) => data.tests.some(value);

// The parts of a list's row are one row of the table, which ends as the worst of them.
function asOneRow({ parts, worst, endings, ...sums }) {
  const tests = parts.map((index) => data.tests[index]);
  const remarks = [endings, ...new Set(tests.flatMap((test) => test.remarks))];
  return { ...data.tests[worst], ...sums, remarks, parts: tests, worst: data.tests[worst] };
}
const rowOfPart = new Map(data.inParts.map(asOneRow).flatMap((row) => row.parts.map((part) => [part, row])));
const asRows = (tests) => [...new Set(tests.map((test) => rowOfPart.get(test) ?? test))];

// A column sorts by its value. One with a text of its own is short, and never wraps.
const COLUMNS = [
  { title: "Test", value: (test) => test.name },
  data.runs.length > 1 && { title: "Build", value: (test) => test.build },
  { title: "Status", value: urgency, text: (test) => test.status },
  { title: "Time", value: (test) => test.seconds, text: (test) => duration(test.seconds) },
  { title: "Of timeout", value: share, text: (test) => (test.timeout ? `${Math.round(100 * share(test))}%` : "") },
  { title: "Cases", value: (test) => test.cases, text: (test) => test.cases || "" },
  { title: "Ranks", value: (test) => test.ranks, text: (test) => (test.device ? test.ranks : "") },
  { title: "Device", value: (test) => test.device },
  hasAny((test) => test.owner) && { title: "Owner", value: (test) => test.owner },
  hasAny((test) => test.labels.length) && { title: "Labels", value: (test) => test.labels.join(", ") },
  { title: "Cause and notes", value: remarks },
].filter(Boolean);
const SELF_EXPLAINING = ["Test", "Status", "Time", "Cause and notes"];

// The view's `sort` is a column's title, after a minus for descending.
function sortOf(view) {
  const sign = view.sort?.startsWith("-") ? -1 : 1;
  const named = (title) => COLUMNS.find((column) => column.title === title);
  return { sign, column: named(view.sort?.replace(/^-/, "")) ?? named("Status") };
}

// The table breaks no word. So that a name or a path cannot make it too wide, a very long one may break at its joints.
function addBreakable(parent, text) {
  for (const piece of text.split(/(\S{30,})/)) {
    const isLongWord = /^\S{30,}$/.test(piece);
    for (const part of isLongWord ? piece.match(/[^_./=,:]{1,24}[_./=,:]?|./gu) : [piece]) {
      parent.append(part, ...(isLongWord ? [document.createElement("wbr")] : []));
    }
  }
}

function addRow(test) {
  const row = add(byId("rows"), "tr");
  for (const { title, value, text } of COLUMNS) {
    const cell = add(row, "td", "", text ? "short" : "");
    const isLink = title === "Test" && test.attempts;
    const holder = isLink ? addLink(cell, "", { ...currentView(), ...viewOf(test.worst ?? test) }) : cell;
    addBreakable(holder, String((text ?? value)(test)));
    if (title === "Status") cell.classList.add(kind(test.status));
    if (title === "Status" && test.recent?.length > 1) addRecentRuns(cell, test);
    if (!SELF_EXPLAINING.includes(title)) cell.dataset.title = title.toLowerCase();
  }
}

function showTable(view, most = ROWS_AT_ONCE) {
  const { column, sign } = sortOf(view);
  COLUMNS.forEach((each, index) => {
    byId("columns").children[index].ariaSort = each !== column ? null : sign > 0 ? "ascending" : "descending";
  });
  // A test that has no failure to open is shown as the table's only row.
  const chosen = data.tests.filter((test) => isChosen(test, view));
  const isAlone = chosen.length && !chosen.some((test) => test.attempts);
  const keyed = asRows(isAlone ? chosen : data.tests.filter(filterOf(view))).map((test) => [column.value(test), test]);
  keyed.sort(([a], [b]) => sign * (a < b ? -1 : a > b ? 1 : 0));
  byId("rows").replaceChildren();
  for (const [, test] of keyed.slice(0, most)) addRow(test);
  byId("count").textContent = `${keyed.length} of ${asRows(data.tests).length}`;
  byId("everything").hidden = byId("every-row").hidden = !isAlone && !FILTERS.some((name) => view[name]);
  byId("more").hidden = keyed.length <= most;
  byId("more").onclick = () => showTable(view, most * 2);
}

function setUpTable() {
  for (const column of COLUMNS) {
    add(add(byId("columns"), "th"), "button", column.title).onclick = () => {
      const now = sortOf(currentView());
      remember({ sort: now.column === column && now.sign > 0 ? `-${column.title}` : column.title });
      showTable(currentView());
    };
  }
}
