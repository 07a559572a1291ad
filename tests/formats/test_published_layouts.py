"""The traps of each published dataset's layout."""

from dataclasses import replace

import h5py
import numpy as np
import pytest

from sgg_plugin import InputError, read_annotations
from sgg_plugin.formats import repair_sizes
from tests.formats import samples
from tests.formats.samples import EXPECTED, edit, problems, save, triplets_by_image


class TestVrd:
    def test_a_size_is_found_under_another_extension(self, tmp_path):
        path = samples.vrd(tmp_path)
        edit(
            tmp_path / "train_image_metadata.json", lambda c: c.update({"12.gif": c.pop("12.jpg")})
        )
        assert read_annotations(path).graphs[1].width == 400

    def test_ids_counted_from_one_are_refused(self, tmp_path):
        path = edit(samples.vrd(tmp_path), lambda c: c["12.jpg"][0]["subject"].update(category=3))
        with pytest.raises(InputError, match=r"'12.jpg'.*object id 3 .* counted from 0"):
            read_annotations(path)

    def test_a_missing_name_list_is_named(self, tmp_path):
        path = samples.vrd(tmp_path)
        (tmp_path / "objects.json").unlink()
        with pytest.raises(InputError, match=r"objects\.json"):
            read_annotations(path)

    def test_a_repeated_file_name_loses_no_relation(self, tmp_path):
        path = samples.vrd(tmp_path)
        save(path, path.read_text().replace("12.jpg", "11.jpg"))
        assert [len(graph.pairs) for graph in read_annotations(path).graphs] == [3, 1]

    def test_corners_in_place_of_its_own_order_are_refused(self, tmp_path):
        def as_corners(content):
            for end in (
                r[key]
                for relations in content.values()
                for r in relations
                for key in ("subject", "object")
            ):
                y1, y2, x1, x2 = end["bbox"]
                end["bbox"] = [x1, y1, x2 + 1, y2 + 1]

        path = edit(samples.vrd(tmp_path), as_corners)
        with pytest.raises(InputError, match="--box-order"):
            read_annotations(path)
        assert triplets_by_image(read_annotations(path, box_order="xyxy")) == EXPECTED


class TestRelDN:
    def test_either_file_gives_the_split(self, tmp_path):
        samples.reldn(tmp_path).rename(tmp_path / "new_annotations_train.json")
        assert triplets_by_image(read_annotations(tmp_path / "detections_train.json")) == EXPECTED

    def test_a_boxs_second_class_is_added(self, tmp_path):
        path = edit(samples.reldn(tmp_path), lambda c: c["11.jpg"][1]["object"].update(category=0))
        annotations = read_annotations(path)
        assert annotations.graphs[0].labels == ["person", "horse", "hat", "hat"]
        assert annotations.graphs[0].pairs.tolist() == [[0, 1], [0, 3], [0, 2]]
        assert problems(annotations) == {"unlisted-object": 1}

    def test_detections_without_inclusive_sizes_still_join(self, tmp_path):
        path = samples.reldn(tmp_path)
        shorter = [10, 20, 190, 380]
        edit(tmp_path / "detections_train.json", lambda c: c["annotations"][0].update(bbox=shorter))
        assert len(read_annotations(path).graphs[0].labels) == 3

    def test_an_image_in_only_one_file_stays(self, tmp_path):
        path = edit(samples.reldn(tmp_path), lambda c: c.update({"13.jpg": c.pop("12.jpg")}))
        annotations = read_annotations(path)
        assert [len(graph.pairs) for graph in annotations.graphs] == [3, 0, 1]
        assert problems(annotations)["unknown-image"] == 1

    def test_a_stray_space_does_not_split_an_object(self, tmp_path):
        path = samples.reldn_adapted(tmp_path)
        annotations = read_annotations(save(path, path.read_text().replace("person", "person ", 1)))
        assert annotations.graphs[0].labels == ["person", "horse", "hat"]
        assert problems(annotations) == {"untidy-name": 1}

    def test_detections_tell_an_adapted_files_order(self, tmp_path):
        path = samples.reldn_adapted(tmp_path).replace(samples.reldn(tmp_path))
        annotations = read_annotations(path)
        assert triplets_by_image(annotations) == EXPECTED
        assert "read as xyxy" in annotations.notes[0]

    def test_an_order_that_cannot_be_told_names_the_option(self, tmp_path):
        end = {"category": "猫", "bbox": ["1", "20", "30", "40"]}
        path = save(tmp_path / "r.json", {"7.jpg": [{"predicate": "by", "sbj": end, "obj": end}]})
        with pytest.raises(InputError, match=r"cannot be told.*--box-order"):
            read_annotations(path)
        assert read_annotations(path, box_order="yyxx").graphs[0].boxes.tolist() == [
            [30, 1, 41, 21]
        ]


class TestVg150:
    def test_the_standard_split(self, tmp_path):
        arrays = samples.vg150_arrays([12] * 5_010, [0] * 5_007 + [2] * 3)
        arrays["img_to_first_rel"][[0, 5_008]] = arrays["img_to_last_rel"][[0, 5_008]] = -1
        path = samples.vg150(tmp_path, arrays)
        images = [{"image_id": n, "width": 400, "height": 512} for n in range(1, 5_015)]
        save(tmp_path / "image_data.json", images)
        train, val, test = (
            [graph.image_id for graph in read_annotations(path, split=split).graphs]
            for split in ("train", "val", "test")
        )
        assert val == [n for n in range(2, 5_006) if n not in (1592, 1722, 4616, 4617)]
        assert (train, test) == (list(range(5_006, 5_012)), [5_012, 5_014])
        with pytest.raises(InputError, match=r"val \(5,000 images\).*--split"):
            read_annotations(path)

    def test_other_datasets_keep_their_own_splits_whole(self, tmp_path):
        arrays = samples.vg150_arrays([12] * 5_010, [0] * 5_007 + [2] * 3)
        arrays["img_to_first_rel"][[0, 1]] = arrays["img_to_last_rel"][[0, 1]] = -1
        arrays["img_to_first_box"][1] = arrays["img_to_last_box"][1] = -1
        path = samples.vg150(tmp_path, arrays)
        images = [{"image_id": n, "width": 400, "height": 512} for n in range(5_010)]
        save(tmp_path / "image_data.json", images)
        train = read_annotations(path, split="train").graphs
        assert len(train) == 5_007
        assert [(len(graph.labels), len(graph.pairs)) for graph in train[:3]] == [
            (2, 0),
            (0, 0),
            (2, 1),
        ]
        with pytest.raises(InputError, match=r"no split 'val', only train \(5,007 images\), test"):
            read_annotations(path, split="val")

    def test_the_image_lists_file_names_are_used(self, tmp_path):
        path = samples.vg150(tmp_path)
        for number, name in enumerate(["11.jpg", "12.jpg"]):
            change = dict(image_id=number + 12, file_name=name)
            edit(tmp_path / "image_data.json", lambda c, n=number, new=change: c[n].update(new))
        assert triplets_by_image(read_annotations(path)) == EXPECTED

    def test_companions_named_as_the_file_come_first(self, tmp_path):
        path = samples.vg150(tmp_path).rename(tmp_path / "garden.h5")
        for old, new in (("VG-SGG-dicts", "garden_dict"), ("image_data", "garden_image_data")):
            (tmp_path / f"{old}.json").rename(tmp_path / f"{new}.json")
            save(tmp_path / f"{old}.json", "[]")
        assert triplets_by_image(read_annotations(path)) == EXPECTED

    def test_float_boxes_keep_their_fractions(self, tmp_path):
        arrays = samples.vg150_arrays([11, 12], [0, 0])
        arrays["boxes_1024"] = arrays["boxes_1024"].astype(np.float32)
        arrays["boxes_1024"][3] = [10, 20.25, 5, 8]
        boxes = read_annotations(samples.vg150(tmp_path, arrays)).graphs[1].boxes
        assert boxes[0].tolist() == [3.75, 8.125, 7.25, 13.125]

    def test_odd_sizes_are_truncated_and_boxes_clipped(self, tmp_path):
        arrays = samples.vg150_arrays([11, 12], [0, 0])
        arrays["boxes_1024"][3:] = [[10, 20, 5, 8], [0, 1000, 20, 60]]
        boxes = read_annotations(samples.vg150(tmp_path, arrays)).graphs[1].boxes
        assert boxes.tolist() == [[3.5, 8, 7, 13], [0, 485, 6, 512]]

    @pytest.mark.parametrize("size", [(768, 500), (500, 1024), (2048, 1536), (512, 384)])
    def test_a_wrong_recorded_size_yields_the_right_boxes(self, size, tmp_path):
        path = samples.vg150(tmp_path)
        samples.photos(tmp_path / "VG_100K_2")
        edit(tmp_path / "image_data.json", lambda c: c[0].update(width=size[0], height=size[1]))
        annotations = repair_sizes(read_annotations(path))
        expected = [box for _, box in samples.SCENES[11][1]]
        np.testing.assert_allclose(annotations.graphs[0].boxes, expected, atol=1)
        assert problems(annotations) == {"wrong-size": 1}

    def test_a_relation_into_another_image_is_reported(self, tmp_path):
        arrays = samples.vg150_arrays([11, 12], [0, 0])
        arrays["relationships"][0, 1] = 3
        annotations = read_annotations(samples.vg150(tmp_path, arrays))
        assert annotations.graphs[0].predicates == ["on", "wear"]
        assert problems(annotations) == {"dangling-end": 1}

    def test_a_shortened_image_list_is_refused(self, tmp_path):
        path = samples.vg150(tmp_path)
        edit(tmp_path / "image_data.json", list.pop)
        with pytest.raises(InputError, match="matched by position"):
            read_annotations(path)

    def test_a_small_file_cannot_claim_a_huge_array(self, tmp_path):
        with h5py.File(path := samples.vg150(tmp_path), "a") as file:
            del file["labels"]
            file.create_dataset("labels", (10**12, 1), "i4", chunks=(1000, 1))
        with pytest.raises(InputError, match=r"labels.*limit"):
            read_annotations(path)


class TestVisualGenome:
    def test_aliases_follow_chains_and_can_be_turned_off(self, tmp_path):
        path = samples.visual_genome(tmp_path)
        save(tmp_path / "object_alias.txt", "animal,pony\npony,horse,horses\n")
        assert read_annotations(path).vocabulary.objects == ("animal", "hat", "person")
        assert triplets_by_image(read_annotations(path, aliases=False)) == EXPECTED

    def test_one_object_under_two_ids_is_one(self, tmp_path):
        path = samples.visual_genome(tmp_path)
        edit(path, lambda c: c[0]["relationships"][1]["subject"].update(object_id=1))
        annotations = read_annotations(path)
        assert len(annotations.graphs[0].labels) == 3
        assert "1 ids are merged with one of equal name and box" in annotations.notes

    def test_a_dangling_id_is_reported(self, tmp_path):
        path = edit(samples.visual_genome_graphs(tmp_path), lambda c: c[1]["objects"].pop())
        [problem] = read_annotations(path).problems
        assert (problem.kind, problem.record) == ("dangling-end", "image 12")

    def test_empty_names_are_reported(self, tmp_path):
        def change(content):
            content[0]["relationships"][0]["predicate"] = " "
            content[1]["relationships"][0]["subject"]["name"] = ""

        annotations = read_annotations(edit(samples.visual_genome(tmp_path), change))
        assert problems(annotations) == {"no-predicate": 1, "no-label": 1, "dangling-end": 1}

    def test_regions_become_captions(self, tmp_path):
        graph = read_annotations(samples.regions(tmp_path)).graphs[0]
        assert graph.captions == ["a person on a horse"]
        assert graph.caption_boxes.tolist() == [[10, 20, 310, 420]]


def test_gqa_relations_as_a_dictionary_and_an_empty_graph(tmp_path):
    def change(content):
        rider = content["12"]["objects"]["00"]
        rider["relations"] = dict(enumerate(rider["relations"]))
        content["11"]["objects"] = {}

    annotations = read_annotations(edit(samples.gqa(tmp_path), change))
    assert triplets_by_image(annotations) == EXPECTED | {"11": []}
    assert annotations.graphs[1].object_fields == {"attributes": [["brown"], ["brown"]]}


def test_psg_splits_and_crowds(tmp_path):
    path = samples.psg(tmp_path, test_ids=[12])
    [train], [test] = (read_annotations(path, split=split).graphs for split in ("train", "test"))
    assert (train.is_crowd.tolist(), test.image_id) == ([False, False, True], 12)
    assert triplets_by_image(read_annotations(path, split="all")) == EXPECTED
    with pytest.raises(InputError, match="--split"):
        read_annotations(path)


def test_reltr_positions_survive_a_left_out_object(tmp_path):
    edit(samples.reltr(tmp_path), lambda c: c["annotations"][1].update(category_id=99))
    annotations = read_annotations(tmp_path / "rel.json")
    assert annotations.graphs[0].triplets() == [("person", "wear", "hat")]
    assert problems(annotations) == {"unknown-class": 1, "dangling-end": 2}


def test_a_negative_position_does_not_wrap_around(tmp_path):
    annotations = read_annotations(
        edit(samples.pysgg(tmp_path), lambda c: c[1].update(rel=[[0, -1, 1]]))
    )
    assert problems(annotations) == {"dangling-end": 1}


class TestOpenImages:
    def test_attribute_rows_are_counted_or_kept(self, tmp_path):
        path = samples.open_images(tmp_path)
        save(path, path.read_text().replace(",wear", ",is"))
        annotations = read_annotations(path)
        assert annotations.graphs[0].object_fields == {"attributes": [["hat"], None]}
        assert "1 `is` rows are read as attributes" in annotations.notes[0]
        assert "is" in read_annotations(path, attributes=True).graphs[0].predicates

    def test_without_photos_boxes_stay_relative_until_repaired(self, tmp_path):
        path = samples.open_images(tmp_path)
        (tmp_path / "train").rename(tmp_path / "away")
        annotations = read_annotations(path, images=[tmp_path / "train"])
        assert problems(annotations) == {"unknown-size": 2}
        assert annotations.graphs[0].boxes.max() <= annotations.graphs[0].width == 1
        samples.photos(tmp_path / "train")
        assert triplets_by_image(repair_sizes(replace(annotations))) == EXPECTED

    def test_semicolons_and_decimal_commas(self, tmp_path):
        path = samples.open_images(tmp_path)
        for table in tmp_path.glob("*.csv"):
            save(table, table.read_text().replace(",", ";").replace(".", ","))
        assert triplets_by_image(read_annotations(path)) == EXPECTED

    def test_pixels_are_refused(self, tmp_path):
        path = samples.open_images(tmp_path)
        save(path, path.read_text().replace(",0.75,", ",300,"))
        with pytest.raises(InputError, match=r"line 5.*from 0 to 1"):
            read_annotations(path)
