// All maps together, and the tools that choose a point, a class or a finding.

import { byChoice, byFinding, colourOfClass, GREY } from "corank/colours.js";
import { all, byId, DATA, IN_ORDER, link, make, number } from "corank/common.js";
import { PointMap } from "corank/map.js";
import { Points } from "corank/points.js";
import { saveTable } from "corank/saving.js";
import { describe, groupRows, neighbourRows } from "corank/selection.js";
import { change, follow, state } from "corank/state.js";

const LISTED_MATCHES = 30, LISTED_CLASSES = 300;
const TITLES = { real: "real-gaps", false: "false-gaps", unclear: "unclear-gaps", overlap: "overlaps", junction: "junctions", tear: "tears", batch: "batches" };
const SURROUNDINGS = 0.2; // of a map: the least that is shown around a finding or a class

// Below a finding of several pairs: a button for each, which shows that pair alone.
function offerChoices({ card, data }) {
  for (const sentence of all("[data-subject]", card)) {
    const { subject } = sentence.dataset, titles = data.structure.choices[subject] ?? [];
    const buttons = titles.map((title, place) => make("button", { type: "button", class: "link", "data-subject": `${subject}.${place + 1}` }, make("bdi", {}, title)));
    if (buttons.length) sentence.after(make("details", { class: "choices on-screen" }, make("summary", {}, "Show one pair alone"), ...buttons));
  }
}

export class Explorer {
  constructor(packed) {
    this.points = new Points(packed);
    this.choose = (point, map = this.maps[0]) => {
      if (!byId("matches").contains(document.activeElement)) byId("matches").replaceChildren();
      // Escape first lets go of the point, and then of the finding.
      change(point === null ? { point, finding: this.point === null ? null : state.finding } : { point: this.points.numbers[point] });
      if (point === null) return;
      for (const part of [map.frame, map.card.querySelector(".found")]) part.scrollIntoView({ block: "nearest" });
    };
    this.maps = all(".map").map((card, i) => new PointMap(card, packed.maps[i], this.points, this.choose));
  }

  start() {
    const { points } = this;
    byId("colour").onchange = (event) => change({ colour: event.target.value, group: null, finding: null });
    byId("class-query").oninput = () => this.listClasses();
    byId("clear").onclick = () => {
      byId("query").value = "";
      byId("matches").replaceChildren();
      change({ point: null, group: null, finding: null });
      for (const map of this.maps) map.view.showAll();
    };
    byId("worst").disabled = !points.worst.length;
    byId("worst").onclick = () => {
      const place = (points.worst.indexOf(this.point) + 1) % points.worst.length;
      this.choose(points.worst[place], this.maps[points.worstOn[place]]);
    };
    byId("search").onsubmit = (event) => {
      event.preventDefault();
      this.search(byId("query").value);
    };
    byId("csv").onclick = () => this.saveSelection();
    this.maps.forEach((map, place) => {
      offerChoices(map);
      for (const button of all("[data-subject]", map.card)) {
        const finding = `${place}-${button.dataset.subject}`;
        button.dataset.finding = finding;
        button.onclick = () => {
          change({ finding: state.finding === finding ? null : finding, point: null, group: null });
          map.frame.scrollIntoView({ block: "nearest" });
        };
      }
    });
    follow(() => this.show());
  }

  // An address may hold anything, so each part of the state is checked against the page.
  show() {
    const { points } = this, select = byId("colour"), k = Math.min(state.k, points.length);
    select.value = [...select.options].some(({ value }) => value === state.colour) ? state.colour : "kept";
    this.point = points.ofRow(state.point);
    this.group = select.value === "label" && DATA.classNames[state.group - 1] !== undefined ? state.group : null;
    this.finding = all("[data-finding]").some(({ dataset }) => dataset.finding === state.finding) ? state.finding : null;
    for (const button of all("[data-finding]")) button.setAttribute("aria-pressed", button.dataset.finding === this.finding);
    byId("csv").disabled = this.point === null && this.group === null && this.finding === null;
    byId("reach").hidden = state.k === k;
    byId("reach").textContent = `The report keeps ${k} neighbours of a point, so the ${points.scoredK(state.k) === k ? "maps" : "marks"} stay at K = ${k}.`;

    this.colour({ colour: select.value, group: this.group, k: state.k });
    for (const map of this.maps) {
      const marked = this.point === null ? null : points.marks(map.data, this.point, k);
      map.mark(marked);
      describe(map, this.point, marked, state.k, this.choose);
    }
    byId("chosen").replaceChildren(...(this.point === null ? [] : this.introduce(this.point, k)));
  }

  colour(choice) {
    const key = JSON.stringify([choice, this.finding]);
    if (key === this.coloured) return;
    this.coloured = key;
    const [place, subject] = this.finding?.split("-") ?? [], shownOn = this.maps[place];
    for (const map of this.maps) {
      map.colour(map === shownOn ? byFinding(this.points, map.data.structure, subject) : byChoice(this.points, map.data, choice));
    }
    if (this.finding !== this.zoomedTo?.finding) {
      this.zoomedTo?.map?.view.showAll();
      shownOn?.view.fit(this.members(shownOn), 1.3, SURROUNDINGS);
      this.zoomedTo = { finding: this.finding, map: shownOn };
    }
    if (choice.group !== null && choice.group !== this.followed) {
      for (const map of this.maps) if (map.view.span < map.view.whole) map.view.fit(this.members(map), 1.3, SURROUNDINGS);
    }
    this.followed = choice.group;
    byId("class-picker").hidden = choice.colour !== "label" || this.finding !== null;
    if (choice.colour === "label") this.listClasses();
  }

  members(map) {
    return [...this.points.numbers.keys()].filter((point) => map.colouring.shades[point] !== GREY);
  }

  introduce(point, k) {
    const { points } = this, label = points.labelOf(point), rank = points.worst.indexOf(point) + 1;
    const lacking = points.isScored(point) ? ". The report does not keep its neighbours." : " has no scores: it was not in the sample.";
    const where = rank && this.maps.length > 1 ? `, on ${points.maps[points.worstOn[rank - 1]].name}` : "";
    const standing = rank ? ` Worst placed first, it ranks ${rank} of ${number(points.ranked)}${where}.` : "";
    const rest = points.listOf[point] >= 0 ? ` and its ${k} nearest.` : lacking;
    return [make("bdi", {}, points.nameOf(point) + (label && ` (label: ${label})`)), rest + standing];
  }

  // Only a whole name chooses a point. A part of one lists its matches.
  search(text) {
    const { points } = this, { exact, partial } = text.trim() ? points.search(text) : { exact: [], partial: [] };
    this.choose(exact.length === 1 ? exact[0] : null);
    if (exact.length === 1 || !text.trim()) return;
    const found = exact.length ? exact : partial, among = points.count < DATA.points ? ` among the ${number(points.count)} that this report keeps, so it has no scores here` : "";
    const words = exact.length ? `${number(found.length)} points have that name:` : `No point is named “${text.trim()}”${among}.`;
    const offer = !exact.length && found.length ? ` Names that hold it (${number(found.length)}):` : "";
    const links = found.slice(0, LISTED_MATCHES).map((point) => link(points.nameOf(point) + (exact.length ? ` (row ${points.numbers[point]})` : ""), () => this.choose(point)));
    byId("matches").replaceChildren(words + offer, ...links, found.length > LISTED_MATCHES ? " and more." : "");
  }

  listClasses() {
    const wanted = byId("class-query").value.trim().toLowerCase(), hadFocus = document.activeElement.dataset.class;
    const codes = DATA.classNames.flatMap((name, place) => (name.toLowerCase().includes(wanted) ? [place + 1] : []));
    codes.sort((a, b) => IN_ORDER.compare(DATA.classNames[a - 1], DATA.classNames[b - 1]));
    const buttons = codes.slice(0, LISTED_CLASSES).map((code) => {
      const dot = make("span", { class: "dot", style: `background: ${colourOfClass(code)}` });
      const button = make("button", { type: "button", "aria-pressed": code === this.group, "data-class": code }, dot, make("bdi", {}, DATA.classNames[code - 1]));
      button.onclick = () => {
        change({ group: code === this.group ? null : code, finding: null, point: null });
        this.maps[0].frame.scrollIntoView({ block: "nearest" });
      };
      return button;
    });
    const rest = codes.length - buttons.length;
    const hint = !codes.length ? "No class has that in its name." : `Pick one of ${number(codes.length)} to see it alone${rest ? `; type to find the last ${number(rest)}` : ""}:`;
    byId("colours").replaceChildren(make("span", { class: "muted on-screen" }, hint), ...buttons);
    buttons.find(({ dataset }) => dataset.class === hadFocus)?.focus({ preventScroll: true });
  }

  saveSelection() {
    const { points, point } = this;
    if (point !== null) return saveTable(points.nameOf(point), neighbourRows(points, point, Math.min(state.k, points.length)));
    const [place, subject] = this.finding?.split("-") ?? [0], map = this.maps[place];
    const [kind, ...pair] = subject?.split(".") ?? [];
    const name = subject ? [map.data.name, TITLES[kind] ?? kind, ...pair].join("-") : DATA.classNames[this.group - 1];
    saveTable(points.count < DATA.points ? `${name}-within-the-subset` : name, groupRows(points, map, this.members(map), state.k));
  }
}
