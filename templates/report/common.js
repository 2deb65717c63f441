"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// Everything from the data enters the page here, as text.
function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.className = className;
  return element;
}

function addLink(parent, text, target, className = "") {
  const link = add(parent, "a", text, className);
  link.href = addressOf(target);
  return link;
}

// One of four: a timeout is a failure, and a disabled test a skip.
function kind(status) {
  if (status === "disabled") return "skipped";
  return ["passed", "skipped", "flaky"].includes(status) ? status : "failed";
}

const duration = (seconds) => (seconds < 600 ? `${+seconds.toFixed(1)} s` : `${+(seconds / 60).toFixed(1)} min`);
const DATE = { year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short" };
const date = (seconds) => new Date(seconds * 1000).toLocaleString([], DATE);
const remarks = (test) => [test.cause, test.intermittent, test.passRate, ...test.remarks, test.notes].filter(Boolean).join("; ");

function addRecentRuns(parent, test) {
  const strip = add(parent, "span", "", "recent");
  strip.setAttribute("role", "img");
  strip.setAttribute("aria-label", `Recent runs, oldest first: ${test.recent.map(([, status]) => status).join(", ")}`);
  for (const [time, status, seconds] of test.recent) {
    add(strip, "i", "", `mark ${kind(status)}`).title = `${time ? date(time) : "this run"}: ${status}, ${duration(seconds)}`;
  }
}
