"use strict";
// Text from the results reaches the page through textContent only, so it is never markup.

const CARDS_AT_ONCE = 12;
const STAGE_HEIGHT = 470;
const byId = (id) => document.getElementById(id);
const entries = Array.from(document.querySelectorAll("script.entry"), (script) => ({
  ...JSON.parse(script.textContent),
  photo: () => script.dataset.photo,
}));
let waiting = []; // the matches that have no card yet

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

// A whole name matches only itself, so that "on" does not find "in front of".
function textFilter(id, wholeNames) {
  const query = byId(id).value.trim().toLowerCase();
  if (wholeNames.has(query)) return (text) => text.toLowerCase() === query;
  return (text) => text.toLowerCase().includes(query);
}

function currentMatches() {
  const subjectFits = textFilter("subject", objectNames);
  const objectFits = textFilter("object", objectNames);
  const predicateFits = textFilter("predicate", predicateNames);
  const fileFits = textFilter("file", new Set());
  const lowest = byId("score").valueAsNumber;
  const keptIn = (graph) =>
    graph?.relations.filter(
      ([subject, predicate, object, score]) =>
        (score === null || score >= lowest) &&
        predicateFits(predicate) &&
        subjectFits(graph.objects[subject].label) &&
        objectFits(graph.objects[object].label),
    ) ?? [];
  const searching = ["subject", "predicate", "object"].some((id) => byId(id).value.trim());
  return entries
    .filter((entry) => fileFits(entry.title))
    .map((entry) => ({ entry, predicted: keptIn(entry.predicted), truth: keptIn(entry.truth) }))
    .filter((match) => !searching || match.predicted.length || match.truth.length);
}

function nameChip(object) {
  const chip = element("span", "name", object.name);
  chip.style.background = object.colour;
  return chip;
}

// Draws one graph's boxes on the overlay, and returns the list that lights them up.
function graphSection(kind, heading, graph, relations, overlay) {
  const inGraph = new Set(graph.relations.flatMap(([subject, , object]) => [subject, object]));
  const shown = new Set(relations.flatMap(([subject, , object]) => [subject, object]));
  const unfiltered = relations.length === graph.relations.length;
  const alone = unfiltered ? [...graph.objects.keys()].filter((row) => !inGraph.has(row)) : [];
  const boxes = new Map();
  for (const row of [...shown, ...alone]) {
    const { box: [x, y, right, bottom], colour } = graph.objects[row];
    const size = { width: Math.max(right - x, 0), height: Math.max(bottom - y, 0) };
    boxes.set(row, shape("rect", { x, y, ...size, stroke: colour, color: colour }));
  }
  overlay.appendChild(shape("g", { class: kind })).append(...boxes.values());

  function withHighlight(node, rows) {
    const light = (on) => () => {
      for (const lit of overlay.querySelectorAll(".lit")) lit.classList.remove("lit");
      overlay.classList.toggle("focused", on);
      if (on) for (const row of rows) boxes.get(row).classList.add("lit");
    };
    node.tabIndex = 0;
    node.onmouseenter = node.onfocus = light(true);
    node.onmouseleave = node.onblur = light(false);
    return node;
  }

  const items = relations.map(([subject, predicate, object, score]) => {
    const item = element("li", "triplet", nameChip(graph.objects[subject]));
    item.append(element("span", "", predicate), nameChip(graph.objects[object]));
    if (score !== null) item.prepend(element("span", "score", score.toFixed(2)));
    return withHighlight(item, [subject, object]);
  });
  const note = unfiltered ? graph.empty_message : "no match";
  if (!items.length) items.push(element("li", "note", note));
  const chips = alone.map((row) => withHighlight(nameChip(graph.objects[row]), [row]));
  const list = element("ul", "", ...items, element("li", "alone", ...chips));
  return element("section", kind, element("h3", "", heading), list);
}

function card({ entry, predicted, truth }) {
  const [width, height] = entry.size;
  const overlay = shape("svg", { viewBox: `0 0 ${width} ${height}` });
  const figure = element("figure", "", overlay);
  figure.style.aspectRatio = `${width} / ${height}`;
  figure.style.maxWidth = `${(STAGE_HEIGHT * width) / height}px`;
  const stage = element("div", "stage", figure);
  if (entry.photo()) figure.prepend(Object.assign(new Image(), { src: entry.photo(), alt: "" }));
  else stage.append(element("span", "note", "The photo was not found."));

  const article = element("article", "", element("h2", "", entry.title), stage);
  article.append(graphSection("predicted", "Predictions", entry.predicted, predicted, overlay));
  if (entry.truth) {
    article.append(graphSection("truth", "Ground truth", entry.truth, truth, overlay));
  }
  return article;
}

// Cards are made as the end of the page comes near, which keeps thousands of images quick.
const endWatcher = new IntersectionObserver(
  (changes) => changes.at(-1).isIntersecting && waiting.length && addCards(),
  { rootMargin: "1200px" },
);

function addCards() {
  byId("cards").append(...waiting.splice(0, CARDS_AT_ONCE).map(card));
  endWatcher.disconnect();
  endWatcher.observe(byId("end"));
}

function refresh() {
  waiting = currentMatches();
  const triplets = waiting.reduce((sum, match) => sum + match.predicted.length, 0);
  byId("count").textContent = `images: ${waiting.length} of ${entries.length}, triplets: ${triplets}`;
  byId("score-value").value = byId("score").valueAsNumber.toFixed(2);
  byId("cards").replaceChildren();
  addCards();
}

// Fills a list of suggestions, and returns its names.
function suggest(id, namesIn) {
  const graphs = entries.flatMap((entry) => [entry.predicted, entry.truth].filter(Boolean));
  const names = new Set(graphs.flatMap(namesIn).map((name) => name.toLowerCase()));
  for (const name of [...names].sort()) byId(id).append(new Option(name));
  return names;
}

const objectNames = suggest("objects", (graph) => graph.objects.map((object) => object.label));
const predicateNames = suggest("predicates", (graph) => graph.relations.map((row) => row[1]));
document.querySelector("header").oninput = refresh;
refresh();
