{
  const HEIGHT = 400;  // without the legend
  const PAPER_WIDTH = 720;  // 7.5 inches: a page's width, and still legible in one column of two
  const NARROW = 520;
  const REST_MS = 300;
  const LETTER = 6.6;  // the width of a small one, with some to spare

  const wrapped = (text, pixels) => text.split(" ").reduce((lines, word) => {
    const longer = lines.at(-1) + " " + word;
    return longer.length * LETTER > pixels ? [...lines, word] : [...lines.slice(0, -1), longer];
  }, [""]).map(line => line.trim()).filter(Boolean).join("<br>");

  // Plotly neither wraps a label nor moves it out of another's way.
  const fit = ({data, layout}, width) => {
    const {xaxis: x, yaxis: y} = layout;
    if (x.ticktext) x.ticktext = x.ticktext.map(text => wrapped(text, (width - 100) / x.ticktext.length));
    if (width >= NARROW) return;
    if (y.ticktext) y.ticktext = y.ticktext.map(text => wrapped(text, width / 3));
    if (x.title) x.title.text = wrapped(x.title.text, width * (y.ticktext ? 0.5 : 0.7));
    for (const axis of [x, y, layout.yaxis2]) if (axis?.title) axis.title.font = {size: 12};
    Object.assign(layout.margin, {l: 40, r: 12});
    layout.font.size = 12;
    for (const trace of data) {
      if (trace.textposition === "outside") [trace.textposition, layout.margin.r] = ["auto", 36];
      if (trace.name) trace.name = wrapped(trace.name, width - 120);
    }
  };

  const draw = async (plot, view) => {
    const figure = structuredClone(view), {height = HEIGHT, least_width = 0, ...layout} = figure.layout;
    const width = Math.max(plot.parentElement.clientWidth, least_width);
    fit(figure, width);
    await Plotly.newPlot(plot, figure.data, {...layout, width, height}, {displayModeBar: false});
    const legend = plot.querySelector(".legend .bg")?.getBBox().height ?? 0;
    if (legend > layout.margin.t) await Plotly.relayout(plot, {height: height + legend - layout.margin.t});
  };

  for (const [id, views] of Object.entries(JSON.parse(document.getElementById("figures").textContent))) {
    const [plot, picker, save, values] = ["", "-view", "-save", "-values"].map(part => document.getElementById(id + part));
    const view = () => views[picker ? picker.selectedIndex : 0];
    const list = () => values.lastElementChild.replaceChildren(...values.open ? valueTables(view()) : []);
    let width = plot.parentElement.clientWidth, pending;

    picker?.addEventListener("change", () => draw(plot, view()).then(list));
    values.addEventListener("toggle", list);
    save.addEventListener("click", () =>
      Plotly.downloadImage(plot, {format: "svg", filename: id, width: PAPER_WIDTH, height: plot.clientHeight}));
    // Plotly would take a swipe for a zoom. A tap still shows a value, since it also comes as a mouse event.
    plot.addEventListener("touchstart", event => event.stopPropagation(), {capture: true, passive: true});
    // It waits for the window to rest, and so also ignores a full-page screenshot's passing change of size.
    addEventListener("resize", () => {
      clearTimeout(pending);
      pending = setTimeout(() => {
        if (width === plot.parentElement.clientWidth) return;
        width = plot.parentElement.clientWidth;
        draw(plot, view());
      }, REST_MS);
    });
    draw(plot, view());
  }
}
