"""The names of class and predicate ids, for formats whose files hold only the ids."""

from pathlib import Path

import msgspec

from ..errors import InputError
from ..files import PathName
from .builder import NameList
from .coco_layout import Category, names_by_id
from .source import Id, Source, plain_id
from .text import open_text

_COCO_OBJECTS = """
    person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant stop_sign
    parking_meter bench bird cat dog horse sheep cow elephant bear zebra giraffe backpack umbrella
    handbag tie suitcase frisbee skis snowboard sports_ball kite baseball_bat baseball_glove
    skateboard surfboard tennis_racket bottle wine_glass cup fork knife spoon bowl banana apple
    sandwich orange broccoli carrot hot_dog pizza donut cake chair couch potted_plant bed
    dining_table toilet tv laptop mouse remote keyboard cell_phone microwave oven toaster sink
    refrigerator book clock vase scissors teddy_bear hair_drier toothbrush
"""
_COCO_IDS = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_HICO_VERBS = """
    adjust assemble block blow board break brush_with buy carry catch chase check clean control cook
    cut cut_with direct drag dribble drink_with drive dry eat eat_at exit feed fill flip flush fly
    greet grind groom herd hit hold hop_on hose hug hunt inspect install jump kick kiss lasso launch
    lick lie_on lift light load lose make milk move no_interaction open operate pack paint park pay
    peel pet pick pick_up point pour pull push race read release repair ride row run sail scratch
    serve set shear sign sip sit_at sit_on slide smell spin squeeze stab stand_on stand_under stick
    stir stop_at straddle swing tag talk_on teach text_on throw tie toast train turn type_on walk
    wash watch wave wear wield zip
"""
_VCOCO_VERBS = """
    hold_obj stand sit_instr ride_instr walk look_obj hit_instr hit_obj eat_obj eat_instr jump_instr
    lay_instr talk_on_phone_instr carry_obj throw_obj catch_obj cut_instr cut_obj run
    work_on_computer_instr ski_instr surf_instr skateboard_instr smile drink_instr kick_obj
    point_instr read_obj snowboard_instr
"""
_Names = dict[Id, str]


def _spaced(names: str) -> list[str]:
    return [name.replace("_", " ") for name in names.split()]


# Spelt as the `hoi` format's files spell them, so that a dataset is the same in either.
BUILT_IN: dict[str, tuple[_Names, _Names]] = {
    "coco": (dict(enumerate(_spaced(_COCO_OBJECTS))), {}),
    "hico": (
        dict(zip(_COCO_IDS, _COCO_OBJECTS.split(), strict=True)),
        dict(enumerate(_HICO_VERBS.split(), 1)),
    ),
    "vcoco": (
        dict(zip(_COCO_IDS, _spaced(_COCO_OBJECTS), strict=True)),
        dict(enumerate(" ".join(name.rsplit("_", 1)) for name in _VCOCO_VERBS.split())),
    ),
}


def read_names(source: Source, names: PathName | None, *patterns: str) -> tuple[NameList, NameList]:
    """The object names and the predicates by id. Either is empty if nothing lists it.

    Args:
        names: a key of `BUILT_IN`, or a file.
        patterns: the files beside `source` to take if `names` is None.
    """
    objects: _Names = {}
    predicates: _Names = {}
    if isinstance(names, str) and names.lower() in BUILT_IN:
        objects, predicates = BUILT_IN[names.lower()]
    elif path := Path(names) if names else source.beside(*patterns):
        if not path.is_file():
            raise InputError(path, f"no such file; the built-in names are {', '.join(BUILT_IN)}")
        source.files.append(path)
        source.notes.append(f"ids are named by {path.name}")
        objects, predicates = _read_file(Source(path))
        if not objects:
            raise InputError(path, "lists no class names")
    return NameList(source, "object", objects), NameList(source, "predicate", predicates)


def genome_names(dictionary: Source, kind: str) -> _Names:
    """The names of a kind, such as "label", in a file like VG-SGG-dicts.json. 0 is no class."""
    ids = dictionary.field(f"{kind}_to_idx", dict[str, int])
    categories = [
        Category(ids[name], name) for name in sorted(ids, key=ids.__getitem__) if ids[name]
    ]
    return names_by_id(dictionary, categories)


def _read_file(file: Source) -> tuple[_Names, _Names]:
    if file.name.suffix.lower() in (".yaml", ".yml"):
        return _read_yaml(file), {}
    if not file.is_json:
        with open_text(file.path) as text:
            return dict(enumerate(map(str.strip, text.read().rstrip().splitlines()))), {}
    if not file.keys:
        return dict(enumerate(file.as_names())), {}
    if "label_to_idx" in file.keys:
        return genome_names(file, "label"), genome_names(file, "predicate")
    return (
        names_by_id(file, file.items("categories", Category, required=True)),
        names_by_id(file, file.items("rel_categories", Category)),
    )


def _read_yaml(file: Source) -> _Names:
    import yaml

    try:
        with open_text(file.path) as text:
            content = yaml.load(text, yaml.BaseLoader)  # which leaves "no" and "7" as text
        names = msgspec.convert(content["names"], list[str] | dict[str, str])
    except (yaml.YAMLError, msgspec.ValidationError, LookupError, TypeError, RecursionError):
        raise file.error("must be YAML in which `names` lists the classes") from None
    if isinstance(names, list):
        return dict(enumerate(names))
    return {plain_id(key): name for key, name in names.items()}
