"""Sizes past which input is refused. Each is far above real use."""

MAX_IMAGE_PIXELS = 150_000_000
MAX_INPUT_PIXELS = 25_000_000  # in one image given to a model, after its resizing
MAX_ANNOTATED_BOXES = 10_000  # in one image of an annotation file
MAX_SCORED_BOXES = 1_000  # in one image given to a model: a million pairs
MAX_NAMES = 200_000  # object or predicate names in one vocabulary
MAX_LINE_CHARACTERS = 200_000_000  # in one scene graph line: two million relations
MAX_RELATION_COMPARISONS = 100_000_000  # predicted times true relations of one evaluated image
MAX_TABLE_ROWS = 50_000_000  # in one array of an h5 file
MAX_PROMPTS = 2_000_000  # pairs times predicates that a prompt scores by their sentences
