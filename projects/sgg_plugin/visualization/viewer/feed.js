// The column of cards. Each is empty until it comes near, which keeps thousands of images quick.

const FILLED_AT_ONCE = 6; // more than a screen holds

const belowHeader = (node) => node.getBoundingClientRect().top - byId("header").offsetHeight;

class Feed {
  #slots = new Map(); // by article: its match, and its card once it has one
  #place = null;
  #watcher = new IntersectionObserver(
    (changes) => {
      const near = changes.filter((change) => change.isIntersecting);
      this.#keepingPlace(() => this.#fill(near.map((change) => change.target)));
    },
    { rootMargin: "1200px" },
  );

  /** `makeCard(article, match)` fills an article. */
  constructor(container, makeCard) {
    Object.assign(this, { container, makeCard });
  }

  get cards() {
    return [...this.#slots.values()].flatMap(({ card }) => card ?? []);
  }

  /** Shows other matches. The reader stays at the same image, or at the next that is left. */
  show(matches) {
    this.#keepingPlace(() => {
      this.#watcher.disconnect();
      this.#slots = new Map(matches.map((match) => [element("article", ""), { match }]));
      this.container.replaceChildren(...this.#slots.keys());
      for (const article of this.#slots.keys()) this.#watcher.observe(article);
    });
  }

  scrollToTop() {
    scrollTo(0, 0);
    this.#place = null;
    this.#fillFrom(0);
  }

  /** Scrolls to an image, and returns its card. */
  scrollToImage(title) {
    const slots = [...this.#slots.values()];
    const index = slots.findIndex(({ match }) => match.entry.title === title);
    if (index < 0) return null;
    this.#fillFrom(index).scrollIntoView();
    return slots[index].card;
  }

  #fill(articles) {
    for (const article of articles) {
      const slot = this.#slots.get(article);
      if (slot) slot.card ??= this.makeCard(article, slot.match);
      this.#watcher.unobserve(article);
    }
  }

  /** Fills a screen of cards, and returns the first one's article. */
  #fillFrom(index) {
    const articles = [...this.#slots.keys()].slice(index).slice(0, FILLED_AT_ONCE);
    this.#fill(articles);
    return articles[0];
  }

  /** The card that is being read, and where it is. At the top of the page there is none. */
  #currentPlace() {
    const edge = byId("header").offsetHeight;
    const articles = scrollY ? [...this.#slots.keys()] : [];
    const article = articles.find((node) => node.getBoundingClientRect().bottom > edge);
    return { match: this.#slots.get(article)?.match, top: article && belowHeader(article) };
  }

  #keepingPlace(change) {
    // Until the reader scrolls, the place outlives its card: a slider moved back returns to it.
    if (this.#place?.scrollY !== scrollY) this.#place = this.#currentPlace();
    const { match, top } = this.#place;
    change();
    const matches = [...this.#slots.values()].map((slot) => slot.match);
    const index = match ? matches.findIndex((other) => compareMatches(other, match) >= 0) : 0;
    const article = this.#fillFrom(index); // -1 is the last
    if (match && article) {
      const isSame = matches.at(index).entry === match.entry;
      scrollBy(0, belowHeader(article) - (isSame ? top : 0));
    }
    this.#place.scrollY = scrollY;
  }
}
