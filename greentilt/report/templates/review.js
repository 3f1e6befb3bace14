document.getElementById("review-save").addEventListener("click", () => {
  const {name, text} = JSON.parse(document.getElementById("review").textContent);
  const href = URL.createObjectURL(new Blob([text], {type: "text/csv"}));
  Object.assign(document.createElement("a"), {href, download: name}).click();
});
