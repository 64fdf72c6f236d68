const { slices, places, first, name } = JSON.parse(document.getElementById("slices").textContent);
const find = (id) => document.getElementById(id);
const [stage, slider, marker] = ["stage", "slider", "marker"].map(find);
const rows = [...document.querySelectorAll("#regions tbody tr")];
let region = -1;

function show(index) {
  slider.value = index; // The slider keeps it within the scan.
  const current = slider.valueAsNumber;
  const overlay = document.querySelector("input[name=overlay]:checked").value;
  find("scan").src = slices[current].scan;
  find("overlay").hidden = overlay === "scan" || !slices[current][overlay];
  if (!find("overlay").hidden) find("overlay").src = slices[current][overlay];
  find("place").textContent = `${name} ${current + 1} of ${slices.length}`;
  for (const legend of document.querySelectorAll("[data-overlay]")) legend.hidden = legend.dataset.overlay !== overlay;
  marker.hidden = places[region]?.[0] !== current;
}

function jump(index) {
  region = index % rows.length;
  const [slice, down, across] = places[region];
  Object.assign(marker.style, { top: `${100 * down}%`, left: `${100 * across}%` });
  rows.forEach((row, other) => row.classList.toggle("chosen", other === region));
  find("regions").scrollTop = rows[region].offsetTop - find("regions").clientHeight / 2;
  show(slice);
  stage.scrollIntoView({ block: "nearest" });
}

const move = (steps) => show(slider.valueAsNumber + steps);
slider.addEventListener("input", () => move(0));
find("overlays").addEventListener("change", () => move(0));
find("next")?.addEventListener("click", () => jump(region + 1));
rows.forEach((row, index) => row.addEventListener("click", () => jump(index)));

let wheeled = 0;
stage.addEventListener("wheel", (event) => {
  if (slices.length === 1 || event.ctrlKey) return;
  event.preventDefault();
  wheeled += event.deltaY * (event.deltaMode ? 40 : 1); // A touchpad sends many small steps.
  if (Math.abs(wheeled) < 40) return;
  move(Math.sign(wheeled));
  wheeled = 0;
}, { passive: false });

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const steps = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const choice = document.querySelectorAll("input[name=overlay]")[event.key - 1];
  if (steps) move(steps);
  else if (choice) choice.click();
  else if (event.key === "n" && rows.length) jump(region + 1);
  else return;
  event.preventDefault();
});

find("viewer").hidden = false;
show(first);
