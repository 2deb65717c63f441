const FAILURES_AT_ONCE = 50;
const TESTS_OF_A_GROUP_AT_ONCE = 5;

// A box that scrolls must be able to take the focus, or the keyboard cannot scroll it.
function addText(parent, text) {
  const box = add(parent, "pre", text);
  box.tabIndex = 0;
  return box;
}

// The ranks that matter, then the test's own process, then the rest.
function byImportance(attempt) {
  const place = (rank) => (attempt.firstRanks.includes(rank) ? -2 : (rank ?? -1));
  return (a, b) => place(a) - place(b);
}

// Each call once, in an order that keeps every rank's own, where the ranks agree on one.
function callsInOrder(ranks) {
  const order = [];
  for (const { calls } of ranks) {
    let before = order.length;
    for (const call of calls.toReversed()) {
      const known = order.findIndex((each) => each.key === call.key);
      if (known < 0) order.splice(before, 0, call);
      else before = Math.min(before, known);
    }
  }
  return order;
}

function addCalls(parent, attempt) {
  const compare = byImportance(attempt);
  const ranks = attempt.calls.toSorted((a, b) => compare(a.rank, b.rank));
  add(parent, "h4", "Each rank's last collective calls, oldest first");
  const frame = add(parent, "div", "", "calls");
  frame.tabIndex = 0;
  const table = add(frame, "table");
  const casesDiffer = new Set(ranks.flatMap(({ calls }) => calls.map((call) => call.case))).size > 1;
  const titles = add(table, "tr");
  add(titles, "th", "call");
  for (const { rank, state } of ranks) add(add(titles, "th", `rank ${rank}`), "span", state ?? "", "quiet");
  for (const { key, number, group } of callsInOrder(ranks)) {
    const row = add(table, "tr");
    add(add(row, "th", number || ""), "span", group ? `of [${group.join(",\u200b")}]` : "", "quiet");
    for (const { calls } of ranks) {
      const call = calls.find((each) => each.key === key);
      const cell = add(row, "td", "", call?.marked ? "marked" : "");
      if (!call) continue;
      add(cell, call.marked ? "b" : "span", call.text);
      const within = call.address ? `+0x${call.address.toString(16)}` : `:${call.line}`;
      const place = call.file ? call.file.split(/[/\\]/).pop() + within : "";
      add(cell, "span", [place, casesDiffer && call.case].filter(Boolean).join(" in "), "quiet").title = call.file ?? "";
    }
  }
}

function addStack(parent, { title, text, usersLine }) {
  const box = addText(parent, `Stack of ${title}\n`);
  const lines = text.split(/^/m);
  const marked = usersLine ? lines.findIndex((line) => line.includes(usersLine)) : -1;
  lines.forEach((line, index) => (index === marked ? add(box, "b", line) : box.append(line)));
}

function addRanks(parent, attempt) {
  const grid = add(parent, "div", "", "ranks");
  const ranks = new Set([...attempt.logs, ...attempt.stacks].map((each) => each.rank ?? null));
  for (const rank of [...ranks].sort(byImportance(attempt))) {
    const column = add(grid, "div");
    const log = attempt.logs.find((each) => each.rank === rank);
    const title = log?.title ?? (rank === null ? "other processes" : `rank ${rank}`);
    if (attempt.firstRanks.includes(rank)) add(column, "h4", `${title} ${attempt.whyFirst}`, "failed");
    else add(column, "h4", title);
    for (const stack of attempt.stacks) {
      if ((stack.rank ?? null) === rank) addStack(column, stack);
    }
    if (log?.head) {
      addText(column, log.head);
      add(column, "p", "The middle of this long output is left out.", "quiet");
    }
    if (log) addText(column, log.tail || "(no output)").classList.add("log");
  }
}

function fillFailure(box, test) {
  const facts = add(box, "p", "", "facts");
  addLink(facts, "Link to this failure", viewOf(test), "quiet");
  if (test.owner) addLink(facts, `All of ${test.owner}`, { owner: test.owner }, "quiet");
  for (const label of test.labels) addLink(facts, label, { label }, "chip");
  if (test.device) add(facts, "span", `device ${test.device}`, "quiet");
  for (const note of [test.notes, ...test.remarks]) if (note) add(box, "p", note);
  for (const attempt of test.attempts) {
    if (test.attemptCount > 1) add(box, "h3", `Attempt ${attempt.number} of ${test.attemptCount}: ${attempt.cause}`);
    if (attempt.report) addText(box, attempt.report);
    for (const { title, source } of attempt.pictures) {
      Object.assign(add(box, "img", "", "picture"), { src: source, alt: `The error by layer. ${title}` });
    }
    if (attempt.rerun) add(add(box, "p", "Rerun: "), "code", attempt.rerun);
    if (attempt.calls.length) addCalls(box, attempt);
    addRanks(box, attempt);
    if (attempt.where) add(box, "p", `Full logs: ${attempt.where}`, "quiet");
  }
  if (test.isPlain) {
    box.classList.add("plain");
    const advice = add(box, "p", "", "quiet");
    data.aboutPlainTests.split("`").forEach((text, index) => add(advice, index % 2 ? "code" : "span", text));
  }
  for (const log of box.querySelectorAll(".log")) log.scrollTop = log.scrollHeight;
  for (const line of box.querySelectorAll("pre b")) {
    line.parentNode.scrollTop = line.offsetTop + line.offsetHeight + 20 - line.parentNode.clientHeight;
  }
}

const failureBoxes = new Map();

function openFailure(test) {
  const box = failureBox(test);
  box.open = true;
  if (box.children.length === 1) fillFailure(box, test);
  return box;
}

function failureBox(test) {
  if (failureBoxes.has(test)) return failureBoxes.get(test);
  const box = document.createElement("details");
  const summary = add(box, "summary");
  add(summary, "b", test.name);
  if (data.runs.length > 1) add(summary, "span", ` in ${test.build}`, "quiet");
  add(summary, "span", ` ${test.age.replace("{since}", date(test.since))} `, kind(test.status));
  if (test.recent.length > 1) addRecentRuns(summary, test);
  if (test.intermittent && test.status !== "flaky") add(summary, "span", test.intermittent, "flaky");
  if (test.passRate) add(summary, "span", test.passRate, "quiet");
  if (test.owner) add(summary, "span", test.owner, "chip");
  add(summary, "span", test.cause, "cause");
  for (const other of test.otherCauses) add(summary, "span", other, "cause quiet");
  summary.onclick = () => {
    if (!box.open) remember(viewOf(test));
    else if (isChosen(test, currentView())) remember({ test: "", build: "" });
    showTable(currentView());
  };
  box.ontoggle = () => box.open && openFailure(test);
  failureBoxes.set(test, box);
  return box;
}

// Shows the first few items, those up to the one that must be seen, and a button for the rest.
function addSome(parent, items, most, mustBeSeen, addItem) {
  const shown = items.filter((item, index) => index < most || mustBeSeen(item));
  const list = add(parent, "div");
  for (const item of shown) addItem(list, item);
  if (shown.length === items.length) return;
  const button = add(add(list, "p"), "button", `Show ${items.length - shown.length} more`);
  button.onclick = () => {
    const position = list.children.length - 1;
    button.parentNode.remove();
    for (const item of items) if (!shown.includes(item)) addItem(list, item);
    list.children[position].querySelector("summary, a").focus();
  };
}

function showFailures(view) {
  const matches = filterOf(view);
  const chosen = (test) => isChosen(test, view);
  const addFailure = (parent, test) => parent.append(failureBox(test));
  const addGroup = (parent, { cause, tests }) => {
    if (tests.length === 1) return addFailure(parent, tests[0]);
    const group = add(parent, "div", "", "group");
    add(group, "h3", `${tests.length} tests with one cause: ${cause}`);
    addSome(group, tests, TESTS_OF_A_GROUP_AT_ONCE, chosen, addFailure);
  };
  byId("failures").replaceChildren();
  for (const [title, everyGroup] of data.sections) {
    const groups = everyGroup
      .map(([cause, indices]) => ({ cause, tests: indices.map((index) => data.tests[index]).filter(matches) }))
      .filter(({ tests }) => tests.length);
    if (!groups.length) continue;
    const section = add(byId("failures"), "section");
    add(section, "h2", `${title} (${groups.reduce((sum, { tests }) => sum + tests.length, 0)})`);
    addSome(section, groups, FAILURES_AT_ONCE, ({ tests }) => tests.some(chosen), addGroup);
  }
}
