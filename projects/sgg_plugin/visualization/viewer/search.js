// The page's entries, and which of their rows pass the filters.

const HIT = "hit";
const MISSED = "missed";

const isTriplet = (row) => row.objects.length === 2;
const isMiss = (row) => Boolean(row.verdict) && row.verdict !== HIT;
const countMisses = (rows) => rows.filter(isMiss).length;

/** A row of a list is a relation, or an object that is in none. Its `key` names it in links. */
function readGraph(kind, { objects, relations, emptyMessage }) {
  const triplets = relations.map(([subject, predicate, object, score, verdict, reason], index) => ({
    key: `${kind}-${index}`,
    objects: [objects[subject], objects[object]],
    predicate,
    score,
    verdict,
    reason,
  }));
  const related = new Set(triplets.flatMap((row) => row.objects));
  const loners = objects
    .filter((object) => !related.has(object))
    .map((object, index) => ({
      key: `${kind}-object-${index}`,
      objects: [object],
      score: object.score,
    }));
  return { kind, objects, triplets, loners, emptyMessage };
}

function readEntry(script, index) {
  const { title, size, predicted, truth } = JSON.parse(script.textContent);
  return {
    index,
    title,
    size,
    photo: () => script.dataset.photo,
    predicted: readGraph("predicted", predicted),
    truth: truth && readGraph("truth", truth),
  };
}

const singular = (word) =>
  word.replace(/ies$/, "y").replace(/(?<=ss|sh|ch|x|bus)es$|(?<!s|bu)s$/, "");

/** What "ride", "rides" and "riding" share, or "sit" and "sitting". It need not be a word. */
const verbStem = (word) =>
  singular(word)
    .replace(/ied$/, "y")
    .replace(/^(.*[aeiouy].*)(ing|ed)$/, "$1")
    .replace(/(?<=..)e$/, "")
    .replace(/([a-z])\1$/, "$1");

const plain = (text) =>
  text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_]+/g, " ")
    .trim();

/** The names of one kind on the page, searched without regard to case and English endings. */
class Names {
  constructor(names, stemWord) {
    this.stem = (text) => plain(text).split(" ").map(stemWord).join(" ");
    this.stems = new Map([...new Set(names)].map((name) => [name, this.stem(name)]));
  }

  /** Whole names if there are any, so that "on" does not find "in front of"; or else parts. */
  find(query) {
    const [part, stem, names] = [plain(query), this.stem(query), [...this.stems.keys()]];
    const whole = names.filter((name) => this.stems.get(name) === stem);
    if (part && whole.length) return new Set(whole);
    const holdsStem = (name) => ` ${this.stems.get(name)} `.includes(` ${stem} `);
    return new Set(names.filter((name) => plain(name).includes(part) || holdsStem(name)));
  }
}

class Catalogue {
  constructor(scripts) {
    this.entries = Array.from(scripts, readEntry);
    const graphs = this.entries.flatMap(({ predicted, truth }) => [predicted, truth ?? []].flat());
    const objects = graphs.flatMap((graph) => graph.objects);
    this.labels = new Set(objects.map((object) => object.label));
    const objectNames = new Names([...this.labels, ...objects.map(({ name }) => name)], singular);
    const predicates = graphs.flatMap((graph) => graph.triplets.map((row) => row.predicate));
    this.predicates = new Set(predicates);
    this.names = {
      subject: objectNames,
      predicate: new Names(this.predicates, verbStem),
      object: objectNames,
    };
    this.hasTruth = this.entries.some((entry) => entry.truth);
  }

  /** The entries that pass, in the view's order, each with the rows of its graphs that do. */
  search(view) {
    const filter = new RowFilter(view, this.names);
    const file = plain(view.file);
    return this.entries
      .filter((entry) => !file || plain(entry.title).includes(file))
      .map((entry) => {
        const [predicted, truth] = [filter.predicted(entry.predicted), filter.truth(entry.truth)];
        const priority = view.order === "misses" ? countMisses(truth) : 0;
        return { entry, predicted, truth, priority };
      })
      .filter((match) => filter.keeps(match))
      .sort(compareMatches);
  }

  /** Why a search found nothing. */
  explainNothing(view) {
    if (!this.entries.length) return "There are no images.";
    const finds = (field, query) => this.names[field].find(query).size > 0;
    const field = Object.keys(this.names).find((key) => view[key] && !finds(key, view[key]));
    if (!field) return "No image passes all the filters.";
    const [other, hint] =
      field === "predicate" ? ["object", "an object"] : ["predicate", "a predicate"];
    const reason = `No ${field} is called “${view[field].trim()}”`;
    return finds(other, view[field]) ? `${reason}, but ${hint} is.` : `${reason}.`;
  }
}

const compareMatches = (a, b) => b.priority - a.priority || a.entry.index - b.entry.index;

class RowFilter {
  constructor(view, names) {
    this.verdict = view.verdict;
    this.lowest = view.score ? Number(view.score) : -Infinity;
    this.fields = Object.keys(names).filter((field) => view[field].trim());
    this.found = Object.fromEntries(this.fields.map((key) => [key, names[key].find(view[key])]));
  }

  predicted(graph) {
    const isLikely = (row) => (row.score ?? Infinity) >= this.lowest;
    return this.#searched(graph).filter(isLikely);
  }

  truth(graph) {
    const rows = graph ? this.#searched(graph) : [];
    if (this.verdict === MISSED) return rows.filter(isMiss);
    return this.verdict ? rows.filter((row) => row.verdict === this.verdict) : rows;
  }

  /** An image stays if something in it is what the filters ask for. */
  keeps({ predicted, truth }) {
    if (this.verdict) return truth.length > 0;
    if (this.fields.length) return predicted.length + truth.length > 0;
    return this.lowest === -Infinity || predicted.some(isTriplet);
  }

  #searched({ triplets, loners }) {
    const fits = (field, ...names) =>
      !this.found[field] || names.some((name) => this.found[field].has(name));
    const objectFits = (field, { label, name }) => fits(field, label, name);
    const relations = triplets.filter(
      ({ objects: [subject, object], predicate }) =>
        fits("predicate", predicate) &&
        objectFits("subject", subject) &&
        objectFits("object", object),
    );
    if (this.found.predicate || this.fields.length > 1) return relations;
    return [...relations, ...loners.filter((row) => objectFits(this.fields[0], row.objects[0]))];
  }
}
