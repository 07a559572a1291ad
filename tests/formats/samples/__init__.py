"""One small dataset, written out in each format's layout without the package's help."""

from tests.formats.samples.published_layouts import (
    bottom_up,
    gqa,
    hico_det,
    open_images,
    ppdm,
    psg,
    pysgg,
    regions,
    reldn,
    reldn_adapted,
    reltr,
    vcoco_full,
    vcoco_own,
    vg150,
    vg150_arrays,
    visual_genome,
    visual_genome_graphs,
    vrd,
)
from tests.formats.samples.scenes import (
    EXPECTED,
    OBJECTS,
    PREDICATES,
    SCENES,
    edit,
    photos,
    problems,
    save,
    triplets_by_image,
)
from tests.formats.samples.user_layouts import (
    coco,
    coco_results,
    generic_json,
    jsonl,
    label_studio,
    sgb_custom,
    table,
    yolo,
)

# The writers of the files that hold EXPECTED, with each one's format.
FORMAT_OF = {
    **{write: write.__name__ for write in (jsonl, coco, vrd, reldn, reltr, vg150, visual_genome)},
    **{write: write.__name__ for write in (gqa, psg, pysgg, open_images, bottom_up, table)},
    **{write: write.__name__ for write in (ppdm, generic_json, label_studio, sgb_custom)},
    reldn_adapted: "reldn",
    visual_genome_graphs: "visual_genome",
    hico_det: "hoi",
    vcoco_full: "hoi",
    vcoco_own: "hoi",
}
