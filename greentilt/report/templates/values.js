// A figure's points as tables, one for each y axis, for the keyboard and for screen readers.
const valueTables = ({data, layout}) => {
  const DIGITS = new Intl.NumberFormat("en", {maximumSignificantDigits: 12, useGrouping: false});  // as terms.exact
  const CHANGE = new Intl.NumberFormat("en", {style: "percent", minimumFractionDigits: 1, signDisplay: "exceptZero"});
  const parser = new DOMParser();
  const plain = (label = "") => /[<&]/.test(label) ? parser.parseFromString(label.replaceAll("<br>", " "), "text/html").body.textContent : label;
  const spelled = (value, axis = {}) => {
    if (typeof value !== "number") return plain(value ?? "");
    return axis.ticktext ? plain(axis.ticktext[value]) : (axis.hoverformat?.endsWith("%") ? CHANGE : DIGITS).format(value);
  };

  // Each point is its name, its setting, its x and its y.
  const pointsOf = trace => {
    const name = trace.hovertext ?? trace.name;
    if (trace.type === "heatmap") return trace.text.flatMap((row, y) => row.map((text, x) => [text, null, x, y])).filter(([text]) => text);
    if (trace.type === "box") return trace.y.map((y, at) => [name + ": quartiles", null, ["q1", "median", "q3"].map(key => trace[key][at]).join(", "), y]);
    const named = at => [trace.name, trace.text?.[at]].filter(Boolean).join(": ");
    return trace.x.map((x, at) => [trace.text && trace.name ? named(at) : name, trace.customdata?.[at], x, trace.y ? trace.y[at] : at]).filter(([, , x]) => x !== null);
  };

  return Object.entries(Object.groupBy(data, trace => trace.yaxis === "y2" ? "yaxis2" : "yaxis")).map(([side, traces]) => {
    const axes = [{}, {}, layout.xaxis, layout[side]];
    const rows = traces.toReversed().flatMap(pointsOf).map(point => point.map((value, at) => spelled(value, axes[at])));
    const headings = ["", "Setting", ...axes.slice(2).map(axis => plain(axis.title?.text))];
    const filled = [0, 1, 2, 3].filter(at => rows.some(row => row[at]));
    const table = document.createElement("table");
    for (const cells of [headings, ...rows]) {
      const row = table.appendChild(document.createElement("tr"));
      for (const at of filled) {
        const cell = row.appendChild(document.createElement(cells === headings ? "th" : "td"));
        Object.assign(cell, {textContent: cells[at], className: at && !axes[at].ticktext ? "n" : ""});
      }
    }
    return table;
  });
};
