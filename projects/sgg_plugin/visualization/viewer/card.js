// One image: its photo, and the lists of rows that light up boxes on it.

function verdictMark(row) {
  const verdict = isMiss(row) ? `✗ ${row.verdict}` : `✓ ${row.verdict}`;
  const text = row.reason ? `${verdict}: ${row.reason}` : verdict;
  return element("span", isMiss(row) ? "verdict miss" : "verdict hit", text);
}

function rowButton(row) {
  const [subject, object] = row.objects.map((item) => nameChip(item));
  if (!isTriplet(row)) return element("button", "loner", subject);
  const button = element("button", "triplet", subject, element("span", "", row.predicate), object);
  if (row.score !== null) button.prepend(element("span", "score faint", row.score.toFixed(2)));
  if (row.verdict) button.append(verdictMark(row));
  return button;
}

class Card {
  #rows = new Map(); // by button: its row, and the kind of graph that has it
  #pinned = null;

  /**
   * Fills an article with a match of the search.
   * `actions` has `pin(entry, key)`, `enlarge(entry)`, `linkTo(entry)` and `foldFilters()`.
   */
  constructor(article, { entry, predicted, truth }, actions, expectsTruth) {
    Object.assign(this, { entry, actions });
    this.stage = new Stage(entry, new Set(predicted.flatMap((row) => row.objects)));
    const lists = element("div", "lists", this.#section("Predictions", entry.predicted, predicted));
    if (entry.truth) lists.append(this.#section("Ground truth", entry.truth, truth));
    else if (expectsTruth) lists.append(element("section", "faint", "The truth lacks this image."));

    const link = element("a", "", entry.title);
    link.href = actions.linkTo(entry);
    const enlarge = element("button", "enlarge", "Enlarge");
    enlarge.onclick = this.stage.figure.onclick = () => actions.enlarge(entry);
    const heading = element("div", "heading", element("h2", "", link), enlarge);
    article.replaceChildren(heading, this.stage.node, lists);
  }

  /** Marks the view's pinned row, if it is one of this card's. */
  showPin(view) {
    this.#pinned = null;
    for (const [button, { row }] of this.#rows) {
      const isPinned = view.image === this.entry.title && view.row === row.key;
      button.setAttribute("aria-pressed", isPinned);
      if (isPinned) this.#pinned = button;
    }
    this.#light(this.#pinned);
  }

  revealPin() {
    if (this.#pinned) this.#reveal(this.#pinned);
  }

  #section(title, graph, rows) {
    const item = (row) => element("li", "", this.#button(row, graph.kind));
    const triplets = rows.filter(isTriplet).map(item);
    const note = graph.triplets.length ? "no relation passes the filters" : graph.emptyMessage;
    if (!triplets.length) triplets.push(element("li", "note faint", note));
    const loners = rows.filter((row) => !isTriplet(row)).map(item);

    const heading = element("h3", "faint", title);
    const marked = graph.triplets.filter((row) => row.verdict);
    if (graph.kind === "truth" && marked.length) {
      heading.append(`: ${countMisses(marked)} of ${marked.length} missed`);
    }
    return element("section", graph.kind, heading, element("ul", "", ...triplets, ...loners));
  }

  #button(row, kind) {
    const button = rowButton(row);
    this.#rows.set(button, { row, kind });
    // Not on entering: a row that scrolls under a resting pointer must not undo keyboard focus.
    button.onpointermove = () => this.#light(button);
    button.onpointerleave = () => this.#light(this.#keyboardFocus() ?? this.#pinned);
    button.onblur = () => this.#light(this.#pinned);
    button.onfocus = () => {
      // Scrolling on a mouse's focus would move the row away before the click ends.
      if (this.#keyboardFocus()) this.#reveal(button);
    };
    button.onclick = () => {
      this.actions.pin(this.entry, button === this.#pinned ? "" : row.key);
      this.revealPin();
    };
    return button;
  }

  #keyboardFocus() {
    const focused = document.activeElement;
    return this.#rows.has(focused) && focused.matches(":focus-visible") ? focused : null;
  }

  #light(button) {
    const { row, kind } = this.#rows.get(button) ?? {};
    this.stage.light(row, kind);
  }

  /** Lights a row, and scrolls until both it and its boxes can be seen. */
  #reveal(button) {
    this.actions.foldFilters();
    this.#light(button);
    button.scrollIntoView({ block: "nearest" });
    this.stage.reveal(this.#rows.get(button).row);
    // In one column the photo sticks to the top, and rows pass under it.
    const [photo, row] = [this.stage.node, button].map((node) => node.getBoundingClientRect());
    if (row.left < photo.right && row.top < photo.bottom) {
      (button.closest("dialog") ?? window).scrollBy(0, Math.floor(row.top - photo.bottom));
    }
  }
}
