// The chosen point or group in words, and as a table.

import { byId, DATA, link, make, number } from "corank/common.js";

const KINDS = { kept: "Kept:", torn: "Torn away:", false: "False:" };

// Beside each map: the point's own scores there, and its neighbours by name.
export function describe(map, point, marked, k, choose) {
  const { points, data } = map, holder = map.card.querySelector(".found"), details = holder.querySelector("details");
  holder.hidden = point === null;
  if (point === null) return;
  const size = points.scoredK(k), own = data.scores[size] ?? {}, isListed = points.listOf[point] >= 0;
  const kept = own.q_nx ? Math.round(own.q_nx[point] * size) : isListed ? marked.kept.length : NaN;
  const values = [["trustworthiness", own.trustworthiness], ["continuity", own.continuity], ["score", data.area, ` over ${DATA.reach}`]];
  const facts = values.filter(([, scores]) => Number.isFinite(scores?.[point])).map(([title, scores, after = ""]) => `${title} ${DATA.isEstimate ? `about ${scores[point].toFixed(2)}` : scores[point].toFixed(3)}${after}`);
  if (Number.isFinite(kept)) facts.unshift(`keeps ${number(kept)} of its ${number(size)} nearest`);
  const elsewhere = points.isScored(point) ? ` has scores only at K = ${DATA.runSizes.join(", ")}.` : " has no scores: it was not in the sample.";
  const lacking = size in data.scores ? "" : ` Its trustworthiness and continuity were kept only at K = ${DATA.runSizes.join(", ")}.`;
  const text = facts.length ? `: ${facts.join("; ")}.${lacking}` : elsewhere;
  const rank = points.worst.indexOf(point) + 1, isHere = points.maps[points.worstOn[rank - 1]] === data;
  const standing = isHere ? [` Worst placed first, it ranks ${rank} of ${number(points.ranked)}.`, nextButton()] : [];
  holder.querySelector(".own").replaceChildren(make("b", {}, make("bdi", {}, points.nameOf(point))), text, ...standing);

  details.hidden = !isListed;
  details.firstElementChild.textContent = `Of ${Math.min(k, points.length)}: ${marked.kept.length} kept, ${marked.torn.length} torn away, ${marked.false.length} false`;
  const kinds = Object.entries(KINDS).filter(([kind]) => marked[kind].length);
  const named = (other) => link(points.nameOf(other), () => {
    choose(other, map);
    map.frame.focus({ preventScroll: true });
  });
  details.lastElementChild.replaceChildren(...kinds.map(([kind, title]) => make("p", {}, make("b", {}, title), ...marked[kind].map(named))));
}

// The next point may be on another map, so the focus goes to the button that takes this one's place.
function nextButton() {
  const button = link("Next", () => {
    byId("worst").click();
    document.querySelector(".found .next")?.focus({ preventScroll: true });
  });
  button.classList.add("next");
  return button;
}

// Ranks beyond the lists that the report keeps are left empty.
export function neighbourRows(points, point, k) {
  const rows = [["embedding", "k", "kind", "row", "name", "label", "data_rank", "embedding_rank"]];
  for (const map of points.maps) {
    const lists = [points.truthOf(map), map.neighbours].map((own) => points.list(own, point)), marks = points.marks(map, point, k);
    for (const kind of ["chosen", ...Object.keys(KINDS)]) {
      for (const other of marks[kind]) {
        const ranks = lists.map((list) => list.indexOf(other) + 1 || NaN);
        rows.push([map.name, k, kind, points.numbers[other], points.nameOf(other), points.labelOf(other), ...ranks]);
      }
    }
  }
  return rows;
}

export function groupRows(points, shown, members, k) {
  const size = points.scoredK(k), kept = points.maps.map((map) => points.kept(map, size));
  const { structure } = shown.data, islandOf = (point) => structure?.islandNames[structure.islands[point]] ?? "";
  const batchOf = (point) => (points.batches ? [points.batchOf(point)] : []);
  return [
    ["row", "name", "label", ...(points.batches ? ["batch"] : []), "island", "group", ...points.maps.map((map) => `share of the ${size} nearest kept in ${map.name}`)],
    ...members.map((point) => [points.numbers[point], points.nameOf(point), points.labelOf(point), ...batchOf(point), islandOf(point), shown.colouring.groupOf(point), ...kept.map((own) => own[point])]),
  ];
}
