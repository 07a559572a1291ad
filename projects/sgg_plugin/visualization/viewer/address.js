// The view lives in the address after "#", so that it can be linked to, and Back restores it.
// It is the filters, an `image`, that image's pinned `row`, and whether it is `enlarged`.

const FILTERS = ["subject", "predicate", "object", "file", "score", "verdict", "order"];
const NO_SELECTION = { image: "", row: "", enlarged: "" };

/** The view that the address states, with "" for whatever it leaves out. */
function readAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const keys = [...FILTERS, ...Object.keys(NO_SELECTION)];
  return Object.fromEntries(keys.map((key) => [key, parameters.get(key) ?? ""]));
}

function addressOf(view) {
  return `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;
}

let lastStep = null;

/** Changes in a row that name the same `step`, such as letters typed, take one Back to undo. */
function writeAddress(view, step) {
  if (step && step === lastStep) history.replaceState(null, "", addressOf(view));
  else history.pushState(null, "", addressOf(view));
  lastStep = step;
}

function onAddressChange(listener) {
  addEventListener("popstate", () => {
    lastStep = null;
    listener(readAddress());
  });
}
