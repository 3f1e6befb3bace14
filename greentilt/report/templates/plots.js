const HEIGHT = 430;
const PAPER_WIDTH = 720;  // 7.5 inches: a page's width, and still legible in one column of two
const OPTIONS = {responsive: true, displayModeBar: false};

for (const [id, views] of Object.entries(JSON.parse(document.getElementById("figures").textContent))) {
  const plot = document.getElementById(id);
  const picker = document.getElementById(id + "-view");
  const draw = () => {
    const {data, layout: {height = HEIGHT, ...layout}} = structuredClone(views[picker ? picker.selectedIndex : 0]);
    plot.style.height = height + "px";
    Plotly.newPlot(plot, data, layout, OPTIONS);
  };
  picker?.addEventListener("change", draw);
  document.getElementById(id + "-save").addEventListener("click", () => {
    Plotly.downloadImage(plot, {format: "svg", filename: id, width: PAPER_WIDTH, height: plot.clientHeight});
  });
  draw();
}
