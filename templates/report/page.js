"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const ROWS_AT_ONCE = 200;
const FAILURES_AT_ONCE = 50;

// Everything from the data enters the page here, as text.
function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.className = className;
  return element;
}

const kind = (status) => (["passed", "skipped", "flaky"].includes(status) ? status : "failed");
const duration = (seconds) => (seconds < 600 ? `${+seconds.toFixed(1)} s` : `${+(seconds / 60).toFixed(1)} min`);

function showHeader() {
  document.title = byId("headline").textContent = data.headline;
  byId("headline").className = data.green ? "passed" : "failed";
  const describe = ([build, host, started]) =>
    [build, host && `on ${host}`, started && new Date(started * 1000).toLocaleString()].filter(Boolean).join(" ");
  byId("runs").textContent = data.runs.map(describe).join(" \u00b7 ");
  for (const problem of data.problems) add(byId("problems"), "li", problem);
}

function drawTimeline() {
  const canvas = byId("lanes");
  const pen = canvas.getContext("2d");
  const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
  const colours = Object.fromEntries(["passed", "failed", "skipped", "idle", "quiet"].map((each) => [each, colour(each)]));
  const font = "12px system-ui, sans-serif";
  const laneHeight = data.lanes.length > 24 ? 14 : 22;
  const width = canvas.clientWidth;
  const height = data.lanes.length * laneHeight + 18;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  canvas.style.height = `${height}px`;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = font;
  pen.textBaseline = "middle";
  const left = Math.min(Math.max(...data.lanes.map(([name]) => pen.measureText(name).width)) + 10, width / 3);
  const span = width - left - 70;
  let end = 0.001;
  for (const [, , bars] of data.lanes) for (const [start, seconds] of bars) end = Math.max(end, start + seconds);
  const x = (seconds) => left + (seconds / end) * span;

  data.lanes.forEach(([name, idle, bars], index) => {
    const top = index * laneHeight;
    pen.fillStyle = colours.quiet;
    pen.fillText(name, 0, top + laneHeight / 2, left - 8);
    pen.fillText(`${Math.round(idle * 100)}% idle`, left + span + 8, top + laneHeight / 2);
    pen.fillStyle = colours.idle;
    pen.fillRect(left, top + 1, span, laneHeight - 3);
    // Failures last, so that none hides behind its neighbours.
    for (const wanted of ["skipped", "passed", "failed"]) {
      pen.fillStyle = colours[wanted];
      for (const [start, seconds, , status] of bars) {
        const length = x(seconds) - left;
        if (kind(status) === wanted) pen.fillRect(x(start), top + 1, length > 3 ? length - 1 : Math.max(length, 1), laneHeight - 3);
      }
    }
  });
  pen.fillStyle = colours.quiet;
  for (let tick = 0; tick <= 4; tick++) {
    pen.textAlign = tick === 0 ? "left" : tick === 4 ? "right" : "center";
    pen.fillText(duration((end * tick) / 4), x((end * tick) / 4), height - 7);
  }

  const barAt = ({ offsetX, offsetY }) =>
    data.lanes[Math.floor(offsetY / laneHeight)]?.[2].findLast(
      ([start, seconds]) => x(start) - 1 <= offsetX && offsetX <= x(start + seconds) + 1,
    );
  canvas.onmousemove = (event) => {
    const bar = barAt(event);
    canvas.style.cursor = bar ? "pointer" : "";
    if (bar) byId("pointed").textContent = `${data.tests[bar[2]].name}: ${bar[3]}, ${duration(bar[1])}`;
  };
  canvas.onclick = (event) => {
    const bar = barAt(event);
    if (!bar) return;
    byId("filter").value = data.tests[bar[2]].name;
    byId("status").value = "";
    showRows();
    byId("filter").scrollIntoView();
  };
}

function fillFailure(box, test) {
  if (test.report && test.report !== test.cause) add(box, "pre", test.report);
  const columns = new Map();
  const ranks = add(box, "div", "", "ranks");
  const column = (rank, title) => {
    if (!columns.has(rank)) {
      const isFirst = rank !== null && rank === test.first_rank;
      columns.set(rank, add(ranks, "div"));
      add(columns.get(rank), "h3", isFirst ? `${title} failed first` : title, isFirst ? "failed" : "");
    }
    return columns.get(rank);
  };
  for (const log of test.logs) column(log.rank, log.title);
  for (const stack of test.stacks) {
    const title = stack.rank === null ? "other processes" : `rank ${stack.rank}`;
    add(column(stack.rank, title), "pre", `Stack of ${stack.title}\n${stack.text}`);
  }
  for (const log of test.logs) {
    const tail = add(column(log.rank), "pre", log.tail || "(no output)");
    tail.scrollTop = tail.scrollHeight;
  }
  if (test.folder) add(box, "p", `Full logs: ${test.folder}`, "quiet");
}

const failureBoxes = new Map();

function failureBox(test) {
  if (!failureBoxes.has(test)) {
    const box = add(byId("failures"), "details");
    const summary = add(box, "summary");
    add(summary, "b", test.name);
    add(summary, "span", ` ${test.rate || test.status} `, kind(test.status));
    add(summary, "span", test.cause);
    box.addEventListener("toggle", () => fillFailure(box, test), { once: true });
    failureBoxes.set(test, box);
  }
  return failureBoxes.get(test);
}

function showFailures() {
  const failures = data.tests.filter((test) => test.logs);
  byId("failures").hidden = !failures.length;
  if (failures.length > FAILURES_AT_ONCE) {
    add(byId("failures"), "p", `The first ${FAILURES_AT_ONCE} of ${failures.length}. Click a name in the table for another.`, "quiet");
  }
  failures.slice(0, FAILURES_AT_ONCE).forEach((test, index) => (failureBox(test).open = index === 0));
}

const remarks = (test) => [test.cause, test.rate, ...test.notes, ...test.leaks].filter(Boolean).join("; ");
const COLUMNS = [
  { title: "Test", value: (test) => test.name },
  ...(data.runs.length > 1 ? [{ title: "Build", value: (test) => test.build }] : []),
  { title: "Status", value: (test) => ["failed", "flaky", "skipped", "passed"].indexOf(kind(test.status)), text: (test) => test.status },
  { title: "Time", value: (test) => test.seconds, text: (test) => duration(test.seconds) },
  {
    title: "Of timeout",
    value: (test) => (test.timeout ? test.seconds / test.timeout : 0),
    text: (test) => (test.timeout ? `${Math.round((100 * test.seconds) / test.timeout)}%` : ""),
  },
  { title: "Cases", value: (test) => test.cases, text: (test) => test.cases },
  { title: "Ranks", value: (test) => test.ranks, text: (test) => test.ranks },
  { title: "Device", value: (test) => test.device },
  { title: "Cause", value: remarks },
];
let sorted = data.tests;

function sortBy(column, header) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const each of byId("columns").children) each.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = data.tests.map((test) => [column.value(test), test]);
  sorted = keyed.sort(([a], [b]) => sign * (a < b ? -1 : a > b ? 1 : 0)).map(([, test]) => test);
  showRows();
}

function showRows(most = ROWS_AT_ONCE) {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const status = byId("status").value;
  const matches = sorted.filter((test) => (!status || test.status === status) && words.every((word) => test.words.includes(word)));
  byId("rows").replaceChildren();
  for (const test of matches.slice(0, most)) {
    const row = add(byId("rows"), "tr");
    for (const { title, value, text } of COLUMNS) {
      add(row, "td", (text || value)(test), `${text ? "short" : ""} ${title === "Status" ? kind(test.status) : ""}`);
    }
    if (test.logs) {
      row.firstChild.replaceChildren();
      const link = add(row.firstChild, "a", test.name);
      link.href = "#failures";
      link.onclick = (event) => {
        event.preventDefault();
        failureBox(test).open = true;
        failureBox(test).scrollIntoView();
      };
    }
  }
  byId("count").textContent = `${matches.length} of ${data.tests.length}`;
  byId("more").hidden = matches.length <= most;
  byId("more").onclick = () => showRows(most * 2);
}

function showTable() {
  for (const test of data.tests) test.words = `${test.name} ${test.device} ${remarks(test)}`.toLowerCase();
  for (const status of new Set(data.tests.map((test) => test.status))) add(byId("status"), "option", status);
  byId("filter").oninput = byId("status").onchange = () => showRows();
  for (const column of COLUMNS) {
    const header = add(byId("columns"), "th");
    add(header, "button", column.title).onclick = () => sortBy(column, header);
    if (column.title === "Status") sortBy(column, header);
  }
}

showHeader();
showFailures();
showTable();
byId("timeline").hidden = !data.lanes.length;
if (data.lanes.length) {
  drawTimeline();
  addEventListener("resize", drawTimeline);
}
