// A photo with boxes on it. All coordinates are in percent of its width and height.

const SHORTEST_ARROW = 8;

const centre = ({ box: [left, top, right, bottom] }) => [(left + right) / 2, (top + bottom) / 2];

function rectangle({ box: [left, top, right, bottom], colour }) {
  const [width, height] = [right - left, bottom - top].map((side) => `${Math.max(side, 0)}%`);
  return shape("rect", { x: `${left}%`, y: `${top}%`, width, height, color: colour });
}

/** From centre to centre, or from the subject's corner if the centres are too near to tell. */
function arrow(subject, object) {
  const [[x, y], [x2, y2]] = [centre(subject), centre(object)];
  const [x1, y1] = Math.hypot(x2 - x, y2 - y) < SHORTEST_ARROW ? subject.box : [x, y];
  return shape("line", { x1: `${x1}%`, y1: `${y1}%`, x2: `${x2}%`, y2: `${y2}%` });
}

/** The upper box's label goes above it and the lower one's below, so the two keep apart. */
function boxLabels(objects) {
  const roles = objects.length === 2 ? ["subject: ", "object: "] : [""];
  const upper = centre(objects[0])[1] <= centre(objects.at(-1))[1] ? 0 : 1;
  return objects.map((object, index) => {
    const label = nameChip(object, roles[index]);
    label.classList.add(index === upper ? "above" : "below");
    label.style.setProperty("--x", `${centre(object)[0]}%`);
    label.style.setProperty("--y", `${object.box[index === upper ? 1 : 3]}%`);
    return label;
  });
}

class Stage {
  #boxes = shape("g");
  #lit = shape("g");
  #labels = element("div", "labels");

  /** `objects` are outlined while no row is lit. */
  constructor(entry, objects) {
    const overlay = shape("svg", { "aria-hidden": true });
    overlay.append(this.#boxes, this.#lit);
    this.#boxes.append(...Array.from(objects, rectangle));
    const photo = entry.photo()
      ? Object.assign(new Image(), { src: entry.photo(), alt: "" })
      : element("span", "faint", "The photo was not found.");
    this.figure = element("figure", "", photo, overlay, this.#labels);
    this.figure.style.setProperty("--aspect", entry.size[0] / entry.size[1]);
    this.node = element("div", "stage", this.figure);
  }

  /** Shows only a row's boxes, with their labels and arrow. Without a row, shows all boxes. */
  light(row, kind) {
    this.#boxes.style.display = row ? "none" : "";
    this.#lit.setAttribute("class", row ? `lit ${kind}` : "");
    this.#lit.replaceChildren(...(row?.objects.map(rectangle) ?? []));
    this.#labels.replaceChildren(...(row ? boxLabels(row.objects) : []));
    if (row && isTriplet(row)) this.#lit.append(arrow(...row.objects));
  }

  /** Scrolls to the photo, and to a row's boxes where the photo is wider than the screen. */
  reveal(row) {
    this.node.scrollIntoView({ block: "nearest" });
    const middle = (centre(row.objects[0])[0] + centre(row.objects.at(-1))[0]) / 2;
    this.node.scrollLeft = (this.figure.offsetWidth * middle) / 100 - this.node.clientWidth / 2;
  }
}
