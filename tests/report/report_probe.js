// What the browser tests ask of an open report.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const frame = () => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
const plotOf = part => part.closest("figure").querySelector(".plot");

function pickLastViews() {
  for (const picker of all("figure select")) {
    picker.selectedIndex = picker.length - 1;
    picker.dispatchEvent(new Event("change"));
  }
  return frame();
}

const drawn = () => all(".plot").filter(plot => plot.querySelector(".main-svg :is(.trace, .hm)")).map(plot => plot.id);

const save = id => new Promise(resolve => {
  HTMLAnchorElement.prototype.click = function () {
    const request = new XMLHttpRequest();
    request.open("GET", this.href, false);
    request.send();
    const svg = new DOMParser().parseFromString(request.responseText, "image/svg+xml").documentElement;
    resolve({name: this.download, tag: svg.tagName, width: svg.getAttribute("width"), text: svg.textContent});
  };
  document.getElementById(id + "-save").click();
});

async function savedPlots() {
  const saved = [];
  for (const plot of all(".plot")) saved.push(await save(plot.id));
  return saved;
}

function pickersThatNameAnotherPlot() {
  const figures = JSON.parse(document.getElementById("figures").textContent);
  const values = ({data}) => JSON.stringify(data.map(({x, y, z}) => [x, y, z]));
  return all("figure select").filter(picker => values(plotOf(picker)) !== values(figures[plotOf(picker).id][picker.selectedIndex])).map(picker => picker.id);
}

// The labels that cover each other, or that the edge of their plot cuts off.
function spoiledLabels() {
  const SLACK = 2;  // a label's box is a little larger than its letters
  const shared = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]);
  return all(".plot").flatMap(plot => {
    const edge = plot.getBoundingClientRect();
    const labels = all("text", plot).map(text => [text.textContent, text.getBoundingClientRect()]).filter(([, box]) => box.width);
    return labels.flatMap(([text, box], at) => {
      const isCut = shared(box, edge, "left", "right") < box.width - SLACK || shared(box, edge, "top", "bottom") < box.height - SLACK;
      const covered = labels.slice(0, at).filter(([, other]) =>
        shared(box, other, "left", "right") > SLACK && shared(box, other, "top", "bottom") > SLACK);
      return [...isCut ? ["the edge"] : [], ...covered.map(([other]) => other)].map(other => `${plot.id}: ${text} | ${other}`);
    });
  });
}

// The numbers in tables that take more than one line, or that reach beyond the page.
function brokenNumbers() {
  const edge = document.body.getBoundingClientRect().right, broken = [];
  for (const cell of all("td.n")) {
    const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      for (const number of texts.currentNode.data.matchAll(/[-+]?\d[\d.,]*%?/g)) {
        const range = new Range();
        range.setStart(texts.currentNode, number.index);
        range.setEnd(texts.currentNode, number.index + number[0].length);
        if (range.getClientRects().length > 1 || range.getBoundingClientRect().right > edge) broken.push(number[0]);
      }
    }
  }
  return broken;
}

function widerThanTheScreen() {
  all("details:not(.values)").forEach(details => details.open = true);
  const overflows = part => part.getBoundingClientRect().right > document.documentElement.clientWidth + 1;
  return all("body :not(.scroll *, pre *, svg *)").filter(overflows).map(part => part.outerHTML.slice(0, 80));
}

function middleOf(selector) {
  const part = document.querySelector(selector);
  part.scrollIntoView({block: "center"});
  const box = part.getBoundingClientRect();
  return [box.x + box.width / 2, box.y + box.height / 2];
}

const valuesOf = id => all("tr", document.getElementById(id).closest("figure")).map(row => [...row.cells].map(cell => cell.textContent));

async function slidLists() {
  const slider = document.getElementById("slider");
  const titles = () => all("#after tr").map(row => row.cells[1].firstChild.textContent);
  const lists = [titles()];
  for (const at of [0, slider.max]) {
    slider.value = at;
    slider.dispatchEvent(new Event("input"));
    lists.push(titles());
  }
  document.getElementById("reset").click();
  return [...lists, titles()];
}

const fetched = () => performance.getEntriesByType("resource").map(entry => entry.name).filter(name => !/^(blob|data):/.test(name));
