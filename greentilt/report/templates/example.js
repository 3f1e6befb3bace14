{
  const {items, steps, chosen} = JSON.parse(document.getElementById("example").textContent);
  const slider = document.getElementById("slider");
  const add = (parent, tag, textContent, className = "") =>
    parent.appendChild(Object.assign(document.createElement(tag), {textContent, className}));

  const fill = (side, step, other, mark) => {
    const table = document.getElementById(side);
    table.replaceChildren();
    step.list.forEach((at, rank) => {
      const item = items[at];
      const differs = !other.list.includes(at);
      const row = add(table, "tr", "", differs ? mark : "");
      const notes = [differs && mark, item.held_out && "✓ chosen next", item.category];
      add(row, "td", rank + 1);
      const name = add(row, "td", item.title);
      add(name, "small", notes.filter(Boolean).join(" · "));
      add(add(row, "td", item.value, "n"), "div", "", "bar").style.width = 100 * item.bar + "%";
    });
  };

  const show = () => {
    const step = steps[slider.value];
    const setting = step.setting + (slider.valueAsNumber === chosen ? " (chosen)" : "");
    fill("before", steps[0], step, "dropped");
    fill("after", step, steps[0], "new");
    slider.setAttribute("aria-valuetext", setting);
    document.getElementById("setting").textContent = setting;
    document.getElementById("mean").textContent = step.mean + " (" + step.change + ")";
  };

  slider.addEventListener("input", show);
  document.getElementById("reset").addEventListener("click", () => {
    slider.value = chosen;
    show();
  });
  show();
}
