// The control for K, and what follows it.

import { drawChart, drawLegend } from "corank/charts.js";
import { byId, DATA, inflate, number, unpack } from "corank/common.js";
import { Explorer } from "corank/selection.js";

(async () => {
  const slider = byId("k"), charts = [...document.querySelectorAll(".chart")];
  const size = () => DATA.sizes[slider.value];
  let explorer = null;

  function update() {
    byId("k-value").textContent = number(size());
    slider.setAttribute("aria-valuetext", size());
    [...byId("table").tBodies[0].rows].forEach((row, r) => {
      row.querySelectorAll("td").forEach((cell, c) => {
        [cell.textContent, cell.dataset.value] = DATA.cells[size()][r][c];
      });
    });
    for (const chart of charts) drawChart(chart, size());
    explorer?.setK(size());
  }

  slider.value = DATA.sizes.indexOf(DATA.k);
  slider.oninput = update;
  drawLegend();
  update();
  addEventListener("resize", () => {
    for (const chart of charts) drawChart(chart, size());
  });

  if (DATA.maps) {
    const points = await unpack(DATA.maps);
    points.names &&= JSON.parse(new TextDecoder().decode(await inflate(points.names)));
    explorer = new Explorer(points);
    explorer.setK(size());
  }
  document.body.dataset.ready = true;
})();
