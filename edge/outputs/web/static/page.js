import { drawEnvelope, drawTrend, drawWaveform } from "./plots.js";

const REFRESH_MS = 1000, TREND_MS = 5000, PATIENCE_MS = 4000;
const byId = (id) => document.getElementById(id);
const words = (text) => text.replace("_", " ");
const when = (time) => new Date(1000 * time).toLocaleString();
const figure = (value, unit) => (value == null ? null : `${+value.toPrecision(4)} ${unit}`);
const duration = (us) => (us >= 1000 ? `${(us / 1000).toFixed(1)} ms` : us ? `${us.toFixed(0)} µs` : "");
let status = null, trendDrawn = {}, refusal = null, turn = 0;

// Strings become text nodes, so nothing is ever read as markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

// What has not changed is left in place, so that it keeps the focus and any click on its way.
function fill(id, children) {
  const parent = byId(id);
  children.forEach((child, nth) => {
    const old = parent.children[nth];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastChild.remove();
}

function fillFacts(id, facts) {
  const known = Object.entries(facts).filter(([, value]) => value);
  fill(id, known.map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value))));
}

async function call(path, query = {}, options = {}) {
  const address = new URL(`api/${path}?${new URLSearchParams(query)}`, location.origin + location.pathname);
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? response.statusText);
  return response.json();
}

async function change(path, content) {
  const headers = { "Content-Type": "application/json" };
  refusal = await call(path, {}, { method: "POST", headers, body: JSON.stringify(content) })
    .then(() => null, (error) => `That was not saved: ${error.message}`);
  refresh();
}

function chosen() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const machine = status.machines.find(({ name }) => name === asked.get("machine")) ?? status.machines[0];
  return { machine, state: machine.channels[asked.get("channel")] ?? machine.channels[0] };
}

function tone({ alarm, quality, condition }) {
  if (alarm && alarm !== "none") return alarm;
  if (quality === "stale" || quality === "bad") return "blind";
  return { healthy: "healthy", unknown: "doubt", stopped: "doubt" }[condition] ?? "warning";
}

function showMachines(lost) {
  fill("machines", status.machines.map((machine) => {
    const state = lost ? { ...machine, quality: "stale" } : machine;
    const notes = [
      state.alarm !== "none" && state.alarm.toUpperCase(),
      state.unacknowledged && "not acknowledged",
      state.shelved_until && "shelved",
      state.quality === "bad" && state.condition !== "sensor_fault" && "sensor fault",
      state.channels.some(({ learning, quality }) => learning && quality !== "bad") &&
        "learning its baseline",
    ];
    return make(
      "a",
      {
        href: `#${new URLSearchParams({ machine: state.name })}`,
        className: tone(state),
        ariaCurrent: machine === chosen().machine,
      },
      make("b", {}, state.name),
      make("strong", {}, state.quality === "stale" ? "no fresh verdict" : words(state.condition)),
      make("small", {}, notes.filter(Boolean).join(", ")),
    );
  }));
}

function showProblems(problems) {
  fill("problems", problems.filter(Boolean).map((text) => make("li", {}, text)));
}

function showState(machine, state) {
  byId("detail").hidden = false;
  byId("name").textContent = machine.name;
  byId("reason").textContent = state.reason?.replace(/^./, (first) => first.toUpperCase()) ?? "";
  byId("channels").hidden = machine.channels.length < 2;
  fill("channel", machine.channels.map(({ channel, condition }) =>
    make("option", { value: channel }, `${channel}: ${words(condition)}`)));
  byId("channel").value = state.channel;
  byId("hours").hidden = Boolean(machine.shelved_until);
  byId("shelve").textContent = machine.shelved_until ? "Unshelve" : "Shelve";
  fillFacts("measures", {
    Vibration: figure(state.rms_g, "g RMS"),
    Velocity: figure(state.velocity_mm_s, `mm/s, zone ${state.iso_zone}`),
    Wear: state.wear_level == null ? null : `${state.wear_level} of 6`,
    Speed: figure(state.rpm, "rpm"),
    Quality: state.quality,
    "Shelved until": machine.shelved_until && when(machine.shelved_until),
  });
}

function showLive(state, live) {
  const fresh = state.quality !== "stale" && state.condition !== "sensor_fault";
  drawWaveform(byId("waveform"), fresh ? live.waveform : null, "No sound signal is coming in.");
  drawEnvelope(byId("envelope"), fresh ? live.envelope : null);
  fill("models", state.models.map((each) => {
    const { p50, p99 } = live.latency_us[each.model] ?? {};
    const says = make("strong", { className: tone({ ...each, alarm: null }) }, words(each.label ?? each.condition));
    const cells = [each.model, says, `${each.age_s.toFixed(1)} s`, duration(p50), duration(p99), `${each.overrun_windows}`];
    return make("tr", {}, ...cells.map((cell) => make("td", {}, cell)));
  }));
}

function showAlarms(alarms) {
  const items = alarms.map((alarm) => {
    const times = ["raised", "acknowledged", "cleared"].filter((key) => alarm[key]);
    return make(
      "li",
      { className: alarm.cleared ? "doubt" : alarm.level, id: `alarm-${alarm.id}` },
      make(
        "div", {},
        make("strong", {}, alarm.level.toUpperCase()), ` ${alarm.reason ?? ""}`, make("br"),
        make("small", {}, [`${alarm.model} on channel ${alarm.channel}`, ...times.map((key) => `${key} ${when(alarm[key])}`)].join("; ")),
      ),
      !alarm.acknowledged && make("button", { onclick: () => change("acknowledge", { id: alarm.id }) }, "Acknowledge"),
      make("button", { onclick: () => showEvidence(alarm) }, "Evidence"),
    );
  });
  fill("alarms", items.length ? items : [make("li", {}, "There has been none.")]);
}

async function showEvidence(alarm) {
  const { result, waveform, envelope, config_sha256 } = await call("evidence", { id: alarm.id });
  byId("evidence").showModal();
  byId("evidence-reason").textContent = alarm.reason;
  Object.assign(byId("evidence-file"), { href: `api/waveform?id=${alarm.id}`, hidden: !waveform });
  drawWaveform(byId("evidence-waveform"), waveform, "Not kept: the day's budget or the size cap was reached.");
  drawEnvelope(byId("evidence-envelope"), envelope);
  fillFacts("evidence-facts", {
    Raised: when(alarm.raised),
    Vibration: figure(result.rms_g, "g RMS"),
    Speed: figure(result.rpm, "rpm"),
    Model: `${result.model} on ${result.backend} in ${result.precision}`,
    "Model's SHA-256": result.sha256,
    "Config's SHA-256": config_sha256,
  });
}

async function showDetail(ownTurn) {
  const { machine, state } = chosen();
  const where = { machine: machine.name, channel: state.channel, days: byId("days").value };
  const trendDue = trendDrawn.of !== JSON.stringify(where) || performance.now() - trendDrawn.at > TREND_MS;
  showState(machine, state);
  const [live, alarms, trend] = await Promise.all([
    call("live", where), call("alarms", where), trendDue && call("trend", where),
  ]);
  if (ownTurn !== turn) return; // Another machine may have been chosen meanwhile.
  showLive(state, live);
  showAlarms(alarms);
  if (trend) {
    drawTrend(byId("trend"), trend);
    trendDrawn = { of: JSON.stringify(where), at: performance.now() };
  }
}

async function refresh() {
  const ownTurn = ++turn;
  const fresh = await call("status").catch(() => null);
  document.body.classList.toggle("lost", !fresh);
  status = fresh ?? status;
  if (status) showMachines(!fresh);
  if (!fresh) return showProblems(["The daemon does not answer. Nothing on this page is current."]);
  byId("device").textContent = status.device;
  byId("summary").textContent = `${status.alarms} in alarm, ${status.warnings} in warning, of ${status.machines.length}`;
  const failure = await showDetail(ownTurn).catch((error) => error.message);
  showProblems([refusal, failure, ...status.problems]);
}

byId("days").onchange = onhashchange = refresh;
byId("channel").onchange = ({ target }) => {
  location.hash = new URLSearchParams({ machine: chosen().machine.name, channel: target.value });
};
byId("shelve").onclick = () => {
  const { name, shelved_until } = chosen().machine;
  change("shelve", { machine: name, hours: shelved_until ? 0 : +byId("hours").value });
};
for (;;) {
  await refresh();
  await new Promise((wake) => setTimeout(wake, REFRESH_MS));
}
