// Put at the top of a report. It uses the page as a reader would, and leaves what it saw in the title.
const seen = {problems: [], saved: [], lists: []};
addEventListener("error", event => seen.problems.push(event.message));
addEventListener("unhandledrejection", event => seen.problems.push(String(event.reason)));
addEventListener("securitypolicyviolation", event => seen.problems.push("blocked: " + event.blockedURI));
console.error = console.warn = (...words) => seen.problems.push(words.join(" "));

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const set = (control, property, value, event) => {
  control[property] = value;
  control.dispatchEvent(new Event(event));
};
const save = button => new Promise(resolve => {
  HTMLAnchorElement.prototype.click = function () {
    const request = new XMLHttpRequest();
    request.open("GET", this.href, false);
    request.send();
    const svg = new DOMParser().parseFromString(request.responseText, "image/svg+xml").documentElement;
    resolve({name: this.download, tag: svg.tagName, width: svg.getAttribute("width"), text: svg.textContent});
  };
  button.click();
});

addEventListener("load", async () => {
  seen.drawn = all(".plot").filter(plot => plot.querySelector(".main-svg .trace, .main-svg .hm")).map(plot => plot.id);
  seen.places = all(".plot").map(plot => plot.id);
  for (const figure of all("figure")) seen.saved.push(await save(figure.querySelector("button")));
  seen.labels = all(".plot text").map(text => text.textContent);
  seen.views = all("select").map(picker => {
    const plot = picker.closest("figure").querySelector(".plot"), first = JSON.stringify(plot.data);
    set(picker, "selectedIndex", picker.length - 1, "change");
    return JSON.stringify(plot.data) !== first;
  });
  const slider = document.getElementById("slider");
  const titles = () => all("#after tr").map(row => row.cells[1].firstChild.textContent);
  if (slider) {
    seen.lists.push(titles());
    for (const at of [0, slider.max]) {
      set(slider, "value", at, "input");
      seen.lists.push(titles());
    }
    document.getElementById("reset").click();
    seen.lists.push(titles());
  }
  seen.injected = all("body img, body a, body i").length;
  seen.fetched = performance.getEntriesByType("resource").map(entry => entry.name).filter(name => !/^(blob|data):/.test(name));
  document.title = encodeURIComponent(JSON.stringify(seen));
});
