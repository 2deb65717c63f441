// A lane is [name, idle share, bars, its run's seconds], and a bar is [start, seconds, the test's index, status, strip].
const STRIP_HEIGHT = data.lanes.length > 24 ? 16 : 22;
const stripsOf = (bars) => bars.reduce((most, bar) => Math.max(most, bar[4] + 1), 1);
// Where each lane begins, and then where the last one ends.
const LANE_TOPS = data.lanes.reduce((tops, [, , bars]) => [...tops, tops.at(-1) + stripsOf(bars) * STRIP_HEIGHT], [0]);
const timeline = { x: (seconds) => seconds, lane: -1, bar: -1 };
const pointedBar = () => data.lanes[timeline.lane]?.[2][timeline.bar];

// Failures last, so that none hides behind its neighbours.
const inDrawingOrder = (bars) => ["skipped", "passed", "failed"].flatMap((wanted) => bars.filter((bar) => kind(bar[3]) === wanted));

function drawTimeline() {
  const canvas = byId("lanes");
  const pen = canvas.getContext("2d");
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(`--${name}`);
  const width = canvas.clientWidth;
  const height = LANE_TOPS.at(-1) + 18;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  canvas.style.height = `${height}px`;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const left = Math.min(Math.max(...data.lanes.map(([name]) => pen.measureText(name).width)) + 10, width / 3);
  const span = width - left - 70;
  const end = Math.max(...data.lanes.map((lane) => lane[3]), 0.001);
  const x = (timeline.x = (seconds) => left + (seconds / end) * span);
  const outline = (lane, [start, seconds, , , strip]) => {
    const length = x(seconds) - left;
    const top = LANE_TOPS[lane] + strip * STRIP_HEIGHT + 1;
    return [x(start), top, length > 3 ? length - 1 : Math.max(length, 1), STRIP_HEIGHT - 3];
  };
  const drawBar = (lane, bar) => {
    const [barLeft, top, length, barHeight] = outline(lane, bar);
    pen.fillStyle = colour(kind(bar[3]));
    pen.fillRect(barLeft, top, length, barHeight);
    const { name } = data.tests[bar[2]];
    if (length < 20 || pen.measureText(name).width + 8 > length) return;
    pen.fillStyle = colour("page");
    pen.fillText(name, barLeft + 4, top + barHeight / 2 + 1);
  };

  data.lanes.forEach(([name, idle, bars, seconds], lane) => {
    const [top, bottom] = LANE_TOPS.slice(lane);
    const middle = (top + bottom) / 2;
    pen.fillStyle = colour("quiet");
    pen.fillText(name, 0, middle, left - 8);
    if (idle !== null) pen.fillText(`${Math.round(idle * 100)}% idle`, x(seconds) + 8, middle);
    pen.fillStyle = colour("idle");
    pen.fillRect(left, top + 1, Math.max(x(seconds) - left - 1, 1), bottom - top - 3);
    for (const bar of inDrawingOrder(bars)) drawBar(lane, bar);
  });
  pen.fillStyle = colour("quiet");
  const ticks = span < 400 ? 2 : 4;
  for (let tick = 0; tick <= ticks; tick++) {
    pen.textAlign = tick === 0 ? "left" : tick === ticks ? "right" : "center";
    pen.fillText(duration((end * tick) / ticks), x((end * tick) / ticks), height - 7);
  }
  if (pointedBar()) {
    pen.strokeStyle = colour("text");
    pen.lineWidth = 2;
    pen.strokeRect(...outline(timeline.lane, pointedBar()));
  }
}

function pointAt(lane, bar) {
  if (lane === timeline.lane && bar === timeline.bar) return;
  Object.assign(timeline, { lane, bar });
  const [name, idle] = data.lanes[lane];
  let text = idle === null ? name : `${name} (${Math.round(idle * 100)}% idle)`;
  if (pointedBar()) {
    const [start, seconds, test, status] = pointedBar();
    text += `: ${data.tests[test].name} ${status}, ${duration(seconds)}, from ${duration(start)}`;
  }
  byId("pointed").textContent = text;
  drawTimeline();
}

// Returns whether a bar is there. A thin bar can be hit from a little way off.
function pointWithMouse({ offsetX, offsetY }) {
  const lane = LANE_TOPS.findLastIndex((top) => top <= offsetY);
  const bars = data.lanes[lane]?.[2] ?? [];
  const strip = Math.floor((offsetY - LANE_TOPS[lane]) / STRIP_HEIGHT);
  const inStrip = inDrawingOrder(bars.filter((bar) => bar[4] === strip));
  const within = (margin) =>
    inStrip.findLast(([start, seconds]) => timeline.x(start) - margin <= offsetX && offsetX <= timeline.x(start + seconds) + margin);
  const bar = within(0.5) ?? within(3);
  if (bar) pointAt(lane, bars.indexOf(bar));
  return Boolean(bar);
}

function openPointedTest() {
  if (pointedBar()) visit(viewOf(data.tests[pointedBar()[2]]));
}

function pointWithKey(event) {
  const clamp = (index, list) => Math.max(Math.min(index, list.length - 1), 0);
  const along = (step) => pointAt(timeline.lane, clamp(timeline.bar + step, data.lanes[timeline.lane][2]));
  const across = (step) => {
    const lane = clamp(timeline.lane + step, data.lanes);
    const time = pointedBar()?.[0] ?? 0;
    if (lane !== timeline.lane) pointAt(lane, Math.max(data.lanes[lane][2].findLastIndex(([start]) => start <= time), 0));
  };
  const action = {
    ArrowLeft: () => along(-1),
    ArrowRight: () => along(1),
    Home: () => along(-Infinity),
    End: () => along(Infinity),
    ArrowUp: () => across(-1),
    ArrowDown: () => across(1),
    Enter: openPointedTest,
  }[event.key];
  // Alt and an arrow is the browser's Back.
  if (!action || event.altKey || event.metaKey || event.ctrlKey) return;
  event.preventDefault();
  action();
}

function setUpTimeline() {
  byId("timeline").hidden = !data.lanes.length && !data.untimed;
  if (data.untimed) {
    byId("grey").textContent = "idle, or a plain test";
    const tests = data.untimed === 1 ? "1 plain test" : `${data.untimed} plain tests`;
    byId("untimed").textContent = `The timeline lacks ${tests}: CTest does not say when a test ran. So a run with plain tests has no idle figures.`;
  }
  for (const id of ["lanes", "legend", "pointed"]) byId(id).hidden = !data.lanes.length;
  if (!data.lanes.length) return;
  const canvas = byId("lanes");
  canvas.onmousemove = (event) => (canvas.style.cursor = pointWithMouse(event) ? "pointer" : "");
  canvas.onclick = (event) => pointWithMouse(event) && openPointedTest();
  canvas.onfocus = () => timeline.lane < 0 && pointAt(0, 0);
  canvas.onkeydown = pointWithKey;
  addEventListener("resize", drawTimeline);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawTimeline);
  drawTimeline();
}
