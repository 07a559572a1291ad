// Ties the fields, the address and the cards to one view.

const catalogue = new Catalogue(document.querySelectorAll("script.entry"));
const dialog = byId("enlarged");
const slider = byId("score");
let view = null;
let matches = [];
let enlargedCard = null;

const actions = {
  pin: (entry, row) => go({ image: row || view.enlarged ? entry.title : "", row }, "pin"),
  enlarge(entry) {
    const row = view.image === entry.title ? view.row : "";
    if (!view.enlarged) go({ image: entry.title, row, enlarged: "1" });
  },
  linkTo: (entry) => addressOf({ ...view, ...NO_SELECTION, image: entry.title }),
  foldFilters: () => unfoldFilters(false),
};

function makeCard(article, match) {
  const card = new Card(article, match, actions, catalogue.hasTruth);
  card.showPin(view);
  return card;
}

const feed = new Feed(byId("cards"), makeCard);

/** Changes a part of the view. `step` is as in `writeAddress`. */
function go(changes, step) {
  show({ ...view, ...changes });
  writeAddress(view, step);
}

/** Shows the view of a link, or of a step back or forward, and scrolls to its image. */
function arrive(next) {
  const wasEnlarged = dialog.open;
  for (const id of FILTERS) byId(id).value = id === "score" ? next.score || slider.min : next[id];
  // Read back, since a field refuses values that it does not offer.
  show({ ...next, ...readFields() });
  if (view.image && !wasEnlarged) feed.scrollToImage(view.image)?.revealPin();
}

function readFields() {
  const values = Object.fromEntries(FILTERS.map((id) => [id, byId(id).value]));
  return { ...values, score: slider.valueAsNumber > Number(slider.min) ? slider.value : "" };
}

function show(next) {
  const areFiltersNew = FILTERS.some((id) => next[id] !== view?.[id]);
  view = next;
  if (areFiltersNew) {
    matches = catalogue.search(view);
    showSummary();
    feed.show(matches);
  }
  showEnlarged(areFiltersNew);
  for (const card of [...feed.cards, enlargedCard]) card?.showPin(view);
}

function showSummary() {
  const sum = (count) => matches.reduce((total, match) => total + count(match), 0);
  const counts = [
    `images: ${matches.length} of ${catalogue.entries.length}`,
    `triplets: ${sum((match) => match.predicted.filter(isTriplet).length)}`,
  ];
  if (!byId("verdict").hidden) counts.push(`missed: ${sum((match) => countMisses(match.truth))}`);
  byId("count").textContent = counts.join(", ");
  byId("score-value").textContent = slider.valueAsNumber.toFixed(2);
  const active = FILTERS.filter((id) => view[id]).length;
  byId("toggle").textContent = active ? `Filters (${active})` : "Filters";
  byId("nothing").hidden = matches.length > 0;
  byId("reason").textContent = matches.length ? "" : catalogue.explainNothing(view);
}

function showEnlarged(areFiltersNew) {
  const match = view.enlarged && matches.find(({ entry }) => entry.title === view.image);
  if (!match) {
    view.enlarged = "";
    enlargedCard = null;
    dialog.close();
    byId("enlarged-card").replaceChildren();
  } else if (areFiltersNew || enlargedCard?.entry !== match.entry) {
    const article = element("article", "");
    enlargedCard = makeCard(article, match);
    byId("enlarged-card").replaceChildren(article);
    if (!dialog.open) dialog.showModal();
    enlargedCard.revealPin();
  }
}

function offerChoices() {
  const suggestions = { objects: catalogue.labels, predicates: catalogue.predicates };
  for (const [id, names] of Object.entries(suggestions)) {
    for (const name of [...names].sort()) byId(id).append(new Option(name));
  }

  const rowsOf = (kind) => catalogue.entries.flatMap((entry) => entry[kind]?.triplets ?? []);
  const scores = rowsOf("predicted").flatMap((row) => row.score ?? []);
  slider.min = Math.floor(scores.reduce((a, b) => Math.min(a, b), 0)); // logits go below 0
  slider.max = Math.ceil(scores.reduce((a, b) => Math.max(a, b), 1));
  byId("score-filter").hidden = !scores.length;

  const marked = rowsOf("truth").filter((row) => row.verdict);
  const counts = new Map([
    [HIT, 0],
    [MISSED, countMisses(marked)],
  ]);
  for (const { verdict } of marked) counts.set(verdict, (counts.get(verdict) ?? 0) + 1);
  for (const [verdict, count] of marked.length ? counts : []) {
    byId("verdict").append(new Option(`${verdict} (${count})`, verdict));
  }
  byId("verdict").hidden = byId("order").hidden = !marked.length;
}

function listen() {
  byId("toggle").onclick = () => unfoldFilters(byId("toggle").ariaExpanded !== "true");
  const searchAnew = (step) => {
    go({ ...readFields(), ...NO_SELECTION }, step);
    feed.scrollToTop();
  };
  for (const field of byId("filters").elements) {
    if (field.type === "search") field.oninput = () => searchAnew(field.id);
  }
  byId("verdict").onchange = byId("order").onchange = () => searchAnew();
  slider.oninput = () => show({ ...view, ...readFields() });
  // Only when it is let go, since browsers limit how often the address may change.
  slider.onchange = () => writeAddress(view, "score");
  byId("clear").onclick = () => {
    writeAddress({});
    arrive(readAddress());
  };
  dialog.onclose = () => view.enlarged && !dialog.open && go({ enlarged: "" });
  document.onkeydown = ({ key }) => {
    if (key !== "Escape" || dialog.open) return;
    unfoldFilters(false);
    if (view.row) go(NO_SELECTION, "pin");
  };
  onAddressChange(arrive);
}

function unfoldFilters(isOpen) {
  byId("toggle").ariaExpanded = String(isOpen);
  measureHeader(); // at once, since a scroll may follow
}

function measureHeader() {
  document.documentElement.style.setProperty("--header", `${byId("header").offsetHeight}px`);
}

history.scrollRestoration = "manual"; // cards change height as they are filled
offerChoices();
listen();
measureHeader();
new ResizeObserver(measureHeader).observe(byId("header"));
arrive(readAddress());
