// Plotly reads markup in its labels, so no text of the user's is ever given to it.
const INK = "#1c2530";
const MARK_COLOURS = { BPFO: "#c22525", BPFI: "#1565c0", "2 x BSF": "#1b7f4b" };

function draw(element, traces, absent, xTitle, yaxis, more = {}) {
  if (!traces) {
    Plotly.purge(element);
    element.dataset.absent = absent;
    return;
  }
  const layout = {
    margin: { l: 48, r: 12, t: 8, b: 36 },
    font: { family: "system-ui, sans-serif", size: 11, color: INK },
    xaxis: { title: { text: xTitle, standoff: 6 }, zeroline: false, automargin: true },
    yaxis,
    height: 208,
    showlegend: traces.length > 1,
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
    uirevision: location.hash,
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    ...more,
  };
  Plotly.react(element, traces, layout, { displayModeBar: false, responsive: true });
}

function line({ x0, dx, y }) {
  return { x0, dx, y, mode: "lines", line: { color: INK, width: 1 }, name: "", showlegend: false };
}

export function drawWaveform(element, waveform, absent) {
  draw(element, waveform && [line(waveform)], absent, "seconds", { title: { text: "g" } });
}

export function drawEnvelope(element, envelope) {
  const top = envelope && 1.1 * Math.max(...envelope.y);
  const marks = Object.entries(envelope?.marks_hz ?? {}).map(([name, places]) => ({
    name,
    x: places.flatMap((hz) => [hz, hz, null]),
    y: places.flatMap(() => [0, top, null]),
    mode: "lines",
    line: { color: MARK_COLOURS[name], width: 1, dash: "dot" },
  }));
  draw(
    element,
    envelope && [...marks, line(envelope)],
    "None: it needs block analysis of a running machine, with its speed and bearing.",
    `Hz, in the band from ${envelope?.band_hz.join(" to ")} Hz<br>marked for ${envelope?.speed}`,
    { title: { text: "modulation, %" }, rangemode: "tozero" },
  );
}

export function drawTrend(element, rows) {
  const x = rows.map((row) => new Date(1000 * row.time));
  const series = (key, name, color, more) => ({
    x, name, y: rows.map((row) => row[key]), mode: rows.length > 1 ? "lines" : "markers",
    line: { color, width: 1.5, shape: "hv" }, ...more,
  });
  const traces = [
    series("rms_g", "vibration", "#8a949f", { yaxis: "y2" }),
    series("wear_level", "wear level", "#a85d00"),
  ];
  const right = { title: { text: "g RMS" }, overlaying: "y", side: "right", showgrid: false };
  draw(
    element,
    rows.length ? traces : null,
    "The first point comes with the first batch of the trend.",
    "",
    { title: { text: "wear level" }, range: [-0.2, 6.3], dtick: 1 },
    { yaxis2: { ...right, rangemode: "tozero", tickmode: "auto" }, margin: { l: 48, r: 48, t: 8, b: 36 } },
  );
}
