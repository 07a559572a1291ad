"""The default model's English words. The tables are model-labelled.

Names that read alike train as one word.
"""

from detectron2.data.datasets.builtin_meta import COCO_CATEGORIES


def _words(text):
    return [" ".join(word.split()) for word in text.split(",")]


# The common actions that V-COCO has too, such as "ride" and "look", are not here. V-COCO marks
# them wherever they hold and VRD seldom does, so one word for both would fit neither.
_VRD_PREDICATES = {
    "attach to": "attached to",
    "contain": "containing",
    "cover": "covering",
    "drive": "driving",
    "drive on": "driving on",
    "eat": "eating",
    "face": "facing",
    "feed": "feeding",
    "fly": "flying",
    "follow": "following",
    "have": "has",
    "hit": "hitting",
    "in the front of": "in front of",
    "kick": "kicking",
    "lean on": "leaning on",
    "on the left of": "to the left of",
    "on the right of": "to the right of",
    "on the top of": "on top of",
    "park behind": "parked behind",
    "park next": "parked next to",
    "park on": "parked on",
    "play with": "playing with",
    "pull": "pulling",
    "rest on": "resting on",
    "sit behind": "sitting behind",
    "sit next to": "sitting next to",
    "sit under": "sitting under",
    "sleep next to": "sleeping next to",
    "sleep on": "sleeping on",
    "stand behind": "standing behind",
    "stand next to": "standing next to",
    "stand on": "standing on",
    "stand under": "standing under",
    "talk": "talking to",
    "touch": "touching",
    "use": "using",
    "walk": "walking",
    "walk beside": "walking beside",
    "walk next to": "walking next to",
    "walk past": "walking past",
    "walk to": "walking to",
    "watch": "watching",
    "wear": "wearing",
}
VCOCO_PREDICATES = {
    "carry obj": "carrying",
    "catch obj": "catching",
    "cut instr": "cutting with",
    "cut obj": "cutting",
    "drink instr": "drinking from",
    "eat instr": "eating with",
    "eat obj": "eating",
    "hit instr": "swinging",
    "hit obj": "hitting",
    "hold obj": "holding",
    "jump instr": "jumping with",
    "kick obj": "kicking",
    "lay instr": "lying on",
    "look obj": "looking at",
    "read obj": "reading",
    "ride instr": "riding",
    "sit instr": "sitting on",
    "skateboard instr": "skating on",
    "ski instr": "skiing on",
    "snowboard instr": "snowboarding on",
    "surf instr": "surfing on",
    "talk on phone instr": "talking on",
    "throw obj": "throwing",
    "work on computer instr": "working on",
}
PREDICATE_PHRASES = _VRD_PREDICATES | VCOCO_PREDICATES

# VRD's names for COCO's classes.
OBJECT_PHRASES = {
    "ball": "sports ball",
    "bike": "bicycle",
    "hydrant": "fire hydrant",
    "luggage": "suitcase",
    "monitor": "tv",
    "phone": "cell phone",
    "plane": "airplane",
    "plant": "potted plant",
    "sofa": "couch",
    "table": "dining table",
}

# DETR's boxes of these classes also count for these names.
COCO_NAMES = OBJECT_PHRASES | {
    "bag": "handbag",
    "coffee table": "dining table",
    "computer": "laptop",
    "desk": "dining table",
    "van": "car",
    **dict.fromkeys(_words("man, woman, boy, girl, child, human, people"), "person"),
}

# The words beyond COCO's. Each key is the name in VRD or V-COCO whose relations they are given,
# since a saucer lies under a cup as a plate does.
_LIKE = {
    "shirt": "shirt, sweater, vest, apron",
    "jacket": "jacket",
    "coat": "dress, wetsuit",
    "pants": "pants",
    "shorts": "shorts, skirt",
    "shoe": "shoe, boot, sandal",
    "hat": "hat",
    "helmet": "helmet",
    "glasses": "glasses, goggles, face mask, headphones",
    "sunglasses": "sunglasses",
    "tie": "scarf, necklace, belt",
    "watch": "watch, glove",
    "sky": "sky, ceiling",
    "building": "building, house, wall, bridge, tent",
    "tower": "tower, statue, fountain",
    "roof": "roof, awning",
    "road": "road, railroad track, runway",
    "street": "sidewalk, floor, rug, tennis court",
    "grass": "grass, field, water",
    "sand": "sand, snow, ground",
    "mountain": "mountain",
    "tree": "tree, palm tree",
    "bush": "bush, fence, rock, curtain",
    "potted plant": "flower",
    "post": "pole, street light, flag, ladder",
    "traffic light": "sign",
    "cone": "traffic cone",
    "ramp": "ramp, stairs",
    "clock": "window, door, picture, mirror, whiteboard",
    "wheel": "wheel, license plate",
    "van": "van",
    "truck": "tractor",
    "cart": "cart, stroller, wheelchair, wheelbarrow",
    "desk": "desk, piano",
    "dining table": "coffee table, nightstand",
    "chair": "stool",
    "counter": "counter",
    "cabinet": "cabinet, dishwasher, washing machine, fireplace",
    "shelf": "shelf, bookcase",
    "stove": "stove",
    "sink": "bathtub",
    "faucet": "faucet",
    "lamp": "lamp, fan",
    "pillow": "pillow, blanket, towel",
    "box": "box",
    "basket": "basket, bucket",
    "trash can": "trash can, barrel",
    "plate": "plate, saucer, tray, cutting board",
    "pot": "pot, pan, kettle, teapot",
    "bottle": "jar, jug, candle, watering can",
    "can": "can",
    "paper": "paper, napkin",
    "book": "newspaper",
    "fork": "chopsticks, spatula",
    "sandwich": "bread, hamburger, cookie, ice cream, cheese",
    "broccoli": "salad, french fries, meat, tomato, pasta, rice, egg, onion, cucumber",
    "orange": "lemon, strawberry, grapes",
    "camera": "camera, binoculars, microphone, tripod",
    "laptop": "tablet, microscope",
    "toothbrush": "pen, cigarette, paintbrush, screwdriver",
    "baseball bat": """broom, mop, shovel, rake, axe, saw, hammer, wrench, drill, paddle,
        fishing rod, golf club, ski pole, bow, telescope, flute, trumpet, saxophone""",
    "tennis racket": "guitar, violin, cello",
    "suitcase": "drum, vacuum cleaner",
    "kite": "balloon",
    "sheep": "goat, pig, deer",
    "bird": "duck, chicken, fish",
    "cat": "rabbit, monkey",
}
ANALOGUES = {name: trained for trained, names in _LIKE.items() for name in _words(names)}
DEFAULT_OBJECTS = [category["name"] for category in COCO_CATEGORIES if category["isthing"]]
DEFAULT_OBJECTS += ANALOGUES

_SCENERY = _words("sky, building, roof, road, street, grass, sand, mountain")
SCENERY = [name for name, like in ANALOGUES.items() if like in _SCENERY]
# The detector has few or no training boxes of the words that are like these.
_RARE = _words(
    """shirt, coat, glasses, tie, pot, bottle, fork, sandwich, broccoli, orange, camera, laptop,
    toothbrush, baseball bat, tennis racket, suitcase, kite, sheep, bird, cat, cart, truck"""
)
RARE_OBJECTS = [name for name, like in ANALOGUES.items() if name != like and like in _RARE]

_FOOD = """banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, bread,
    hamburger, cookie, ice cream, salad, french fries, meat, pasta"""
_VESSELS = "bottle, cup, wine glass, can"
_BAGS = "backpack, handbag, suitcase, box, basket, bucket"
_INSTRUMENTS = "guitar, violin, cello, flute, trumpet, saxophone"
_PETS = "dog, cat, horse, sheep, cow, goat, elephant, giraffe"

# The actions that are checked against the photo, each with the objects that a person does it to.
# The model ships with the vectors of these sentences.
_ACTIONS = {
    "holding": f"""{_FOOD}, {_VESSELS}, {_BAGS}, {_INSTRUMENTS}, umbrella, frisbee, skis, snowboard,
        sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, tennis racket, fork,
        knife, spoon, bowl, laptop, mouse, remote, cell phone, book, scissors, teddy bear,
        hair drier, toothbrush, dog, cat, bird, horse, fish, flower, flag, sign, towel, plate, tray,
        pot, pan, kettle, teapot, jar, jug, watering can, paper, newspaper, chopsticks, spatula,
        camera, binoculars, microphone, tablet, pen, cigarette, paintbrush, screwdriver, broom, mop,
        shovel, rake, axe, saw, hammer, wrench, drill, paddle, fishing rod, golf club, ski pole,
        bow, balloon, vacuum cleaner""",
    "carrying": f"{_BAGS}, surfboard, skateboard, snowboard, skis",
    "riding": "bicycle, motorcycle, horse, elephant, boat",
    "sitting on": "chair, couch, bench, bed, toilet, stool, wheelchair, suitcase",
    "lying on": "bed, couch, bench",
    "looking at": "laptop, tv, cell phone, sports ball, frisbee, kite, cake, tablet",
    "reading": "book, newspaper",
    "working on": "laptop",
    "talking on": "cell phone",
    "skiing on": "skis",
    "surfing on": "surfboard",
    "skating on": "skateboard",
    "snowboarding on": "snowboard",
    "eating": _FOOD,
    "eating with": "fork, spoon, chopsticks",
    "drinking from": _VESSELS,
    "cutting": "cake, pizza, sandwich, carrot, bread, meat, tomato, onion, cucumber, tree",
    "cutting with": "knife, scissors",
    "swinging": "baseball bat, tennis racket, golf club",
    "hitting": "sports ball",
    "kicking": "sports ball",
    "throwing": "frisbee, sports ball",
    "catching": "frisbee, sports ball",
    # The rest are not among V-COCO's actions, and work from their words.
    "playing": f"{_INSTRUMENTS}, piano, drum",
    "pushing": "cart, stroller, wheelchair, wheelbarrow, bicycle",
    "repairing": "bicycle, motorcycle, car",
    "washing": "car, plate, pan, dog",
    "feeding": _PETS,
    "petting": _PETS,
    "walking": "dog, horse",
    "rowing": "boat",
    "climbing": "rock, tree, ladder",
    "flying": "kite",
    "pouring from": "bottle, kettle, teapot, jug",
    "looking through": "telescope, microscope, binoculars",
    "writing on": "whiteboard, paper, book",
    "texting on": "cell phone",
    "cooking with": "pan, pot",
    "cleaning with": "broom, mop, vacuum cleaner",
    "brushing teeth with": "toothbrush",
    "smoking": "cigarette",
}
TRAINED_VERBS = [verb for verb in VCOCO_PREDICATES.values() if verb != "jumping with"]
# VRD has too few examples of these for the prior, so they too work from their words.
OTHER_VERBS = _words("driving, following, playing with, pulling, talking to, using, watching")
ACTIONS = {verb: _words(objects) for verb, objects in _ACTIONS.items()}
AGENTS = _words(f"person, {_PETS}, bear, zebra, bird, monkey, pig, deer, rabbit, duck, chicken")

# A new predicate that starts with one of these is no action, and is read as the nearest trained.
PLACE_WORDS = _words(
    """aboard, above, across, adjacent, against, along, alongside, among, and, around, at, atop,
    before, behind, belonging, below, beneath, beside, between, beyond, by, close, far, for, from,
    growing, hanging, in, inside, into, laying, left, made, near, nearby, next, of, off, on, onto,
    opposite, outside, over, part, past, resting, right, sitting, standing, through, to, toward,
    towards, under, underneath, upon, with, within, worn"""
)

DEFAULT_PREDICATES = [
    *("on", "in", "above", "under", "behind", "in front of", "next to", "has", "wearing"),
    *ACTIONS,
]

# Logits that make up for how often VRD leaves each out where it is true; set by viewing pictures.
PLACE_OFFSETS = {
    **dict.fromkeys(_words("behind, in front of, next to"), 2.7),
    "in": 2.5,
    "under": 2.5,
    "on": 2.1,
    "above": 2.0,
    "has": 1.8,
}

# The share of each one's score that a more specific predicate needs to be shown in its place.
GENERALITY = {
    **dict.fromkeys(_words("above, under, behind, in front of, next to, has"), 0.35),
    **dict.fromkeys(_words("on, in"), 0.4),
    **dict.fromkeys(_words("holding, looking at, sitting on"), 0.7),
}
