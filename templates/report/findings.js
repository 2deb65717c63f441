// What is worth a look although it failed no test.
const FINDINGS_AT_ONCE = 10;

function addRecentFailures(item, test) {
  addRecentRuns(item, test);
  if (test.intermittent) add(item, "span", ` ${test.intermittent}`, "flaky");
}

const inWords = ([index, text]) => [data.tests[index], (item) => add(item, "span", text)];
// By the id of each section: its tests, each with what adds its details.
const FINDINGS = {
  "failed-recently": data.failedRecently.map((index) => [data.tests[index], addRecentFailures]),
  slower: data.slower.map(inWords),
  leaks: data.leaks.map(inWords),
};

function addFinding(parent, [test, addDetails]) {
  const item = add(parent, "p", "", "finding");
  addLink(item, test.name, viewOf(test));
  item.append(": ");
  addDetails(item, test);
}

function showFindings(view) {
  const matches = filterOf(view);
  for (const [id, every] of Object.entries(FINDINGS)) {
    const findings = every.filter(([test]) => matches(test));
    const section = byId(id);
    section.hidden = !findings.length;
    section.replaceChildren(section.firstElementChild);
    addSome(section, findings, FINDINGS_AT_ONCE, () => false, addFinding);
  }
}
