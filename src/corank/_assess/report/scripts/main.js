// The control for K, and the parts of the page that follow it.

import { drawChart } from "corank/charts.js";
import { all, byId, DATA, inflate, number, unpack } from "corank/common.js";
import { Explorer } from "corank/explorer.js";
import { offerPicture, pictureOf } from "corank/saving.js";
import { change, follow, knownK, nearestOf, runK, state } from "corank/state.js";

const slider = byId("k"), typed = byId("k-value"), charts = all(".chart");
const drawCharts = () => {
  if (matchMedia("print").matches) return;
  for (const chart of charts) drawChart(chart);
};
let shownK = null;

function showK() {
  typed.value = state.k;
  slider.value = DATA.sizes.indexOf(nearestOf(DATA.sizes, state.k));
  if (state.k === shownK) return;
  shownK = state.k;
  slider.setAttribute("aria-valuetext", state.k);
  byId("k-note").textContent = "";
  byId("table-k").textContent = number(state.k);
  [...byId("table").tBodies[0].rows].forEach((row, r) => {
    all("td", row).forEach((cell, c) => {
      [cell.textContent, cell.dataset.value] = DATA.cells[state.k][r][c];
    });
  });
  for (const part of all("[data-k]")) part.hidden = +part.dataset.k !== runK();
  byId("verdict-k").hidden = state.k === runK();
  byId("verdict-k").textContent = `The words are about K = ${number(runK())}, the nearest that the run judged.`;
  drawCharts();
}

slider.oninput = () => change({ k: DATA.sizes[slider.value] });
typed.onchange = () => {
  const wanted = typed.value === "" ? state.k : +typed.value;
  change({ k: knownK(wanted) });
  byId("k-note").textContent = wanted === state.k ? "" : `The report has no K = ${number(wanted)}. This is the nearest.`;
};
follow(showK);
addEventListener("resize", drawCharts);

for (const chart of charts) {
  offerPicture(chart.parentElement, chart.dataset.curve, () => drawChart(chart.cloneNode(), 640));
}
for (const figure of all(".picture")) {
  const image = figure.querySelector("img");
  offerPicture(figure, image.alt, () => pictureOf(image));
}

const PRINTED_WIDTH = 560; // as page.css prints a figure, so that letters keep their size
let closed = [];
addEventListener("beforeprint", () => {
  closed = all("details:not([open])");
  for (const details of closed) details.open = true;
  for (const chart of charts) drawChart(chart, PRINTED_WIDTH);
});
addEventListener("afterprint", () => {
  for (const details of closed) details.open = false;
  drawCharts();
});

(async () => {
  if (DATA.maps) {
    const points = await unpack(DATA.maps);
    points.names &&= JSON.parse(new TextDecoder().decode(await inflate(points.names)));
    new Explorer(points).start();
  }
  document.body.dataset.ready = true;
})();
