"""The traps of COCO files and of tables."""

import pytest

from sgg_plugin import InputError, read_annotations
from tests.formats import samples
from tests.formats.samples import EXPECTED, edit, problems, save, triplets_by_image


class TestCoco:
    def test_bare_predicate_names_count_from_one(self, tmp_path):
        path = edit(samples.coco(tmp_path), lambda c: c.update(rel_categories=samples.PREDICATES))
        with pytest.raises(InputError, match="counted from 1"):
            read_annotations(path)
        edit(
            path,
            lambda c: [r.update(predicate_id=r["predicate_id"] + 1) for r in c["rel_annotations"]],
        )
        assert triplets_by_image(read_annotations(path)) == EXPECTED

    def test_a_background_entry_is_no_class(self, tmp_path):
        background = {"id": -1, "name": "__background__"}
        path = edit(samples.coco(tmp_path), lambda c: c["categories"].append(background))
        assert read_annotations(path).vocabulary.objects == tuple(samples.OBJECTS)

    @pytest.mark.parametrize(
        ("key", "change", "expected"),
        [
            ("rel_annotations", {"object_id": 999}, {"dangling-end": 1}),
            ("rel_annotations", {"object_id": 110}, {"dangling-end": 1}),
            ("rel_annotations", {"predicate_id": 9}, {"unknown-predicate": 1}),
            ("rel_annotations", {"image_id": 9}, {"unknown-image": 1}),
            ("annotations", {"category_id": 9}, {"unknown-class": 1, "dangling-end": 1}),
            ("annotations", {"id": 120}, {"repeated-id": 1, "dangling-end": 1}),
        ],
    )
    def test_what_is_left_out_is_reported(self, key, change, expected, tmp_path):
        annotations = read_annotations(
            edit(samples.coco(tmp_path), lambda c: c[key][-1].update(change))
        )
        assert problems(annotations) == expected
        assert annotations.problems[0].record.startswith(f"{key}[")
        assert triplets_by_image(annotations) == EXPECTED | {"12": []}

    def test_ids_crowds_and_captions_are_kept(self, tmp_path):
        def change(content):
            content["annotations"][1]["iscrowd"] = 1
            content["annotations"].append({"image_id": 11, "caption": "A rider. "})

        graph = read_annotations(edit(samples.coco(tmp_path), change)).graphs[0]
        assert (graph.image_id, graph.is_crowd.tolist()) == (11, [False, True, False])
        assert (graph.captions, graph.caption_boxes.tolist()) == (["A rider."], [[0, 0, 1024, 768]])


class TestCocoResults:
    def test_alone_it_gives_boxes_without_labels(self, tmp_path):
        annotations = read_annotations(samples.coco_results(tmp_path))
        graph = annotations.graphs[1]
        assert (graph.image_id, graph.labels, graph.object_scores.tolist()) == (
            12,
            ["", ""],
            [0.5] * 2,
        )
        assert graph.boxes.tolist() == [box for _, box in samples.SCENES[12][1]]
        assert problems(annotations) == {"unnamed-class": 5}

    def test_a_coco_file_names_images_and_categories(self, tmp_path):
        path, reference = samples.coco_results(tmp_path), samples.reltr(tmp_path / "other")
        named = read_annotations(path, coco=reference)
        reference.rename(tmp_path / "instances_val.json")
        for graph in (named.graphs[1], read_annotations(path).graphs[1]):
            assert (graph.file_name, graph.labels) == ("12.jpg", ["person", "horse"])


class TestTable:
    HEADER = "image;subject;subject box;predicate;object;object box\n"

    def boxes(self, tmp_path, text):
        return read_annotations(save(tmp_path / "t.csv", text)).graphs[0].boxes.tolist()

    def test_as_a_spreadsheet_saves_it(self, tmp_path):
        header, *rows = samples.table(tmp_path).read_text().splitlines()
        rows = [row.replace(",", " ; ").replace("0 ;", "0,0 ;") + ";;" for row in rows]
        header = header.upper().replace("_", " ").replace(",", ";")
        text = "\n".join(["My labels;;", "", header, *rows[:2], ";;;", header, *rows[2:]])
        assert triplets_by_image(read_annotations(save(tmp_path / "t.txt", text))) == EXPECTED

    @pytest.mark.parametrize("box", ["[1.5, 2, 30, 40]", "1,5 2 30 40", "(1.5,2,30,40)"])
    def test_a_box_in_one_cell(self, box, tmp_path):
        assert self.boxes(tmp_path, f"{self.HEADER}a.jpg;cat;{box}") == [[1.5, 2, 30, 40]]

    def test_a_row_of_totals_is_no_image(self, tmp_path):
        path = samples.table(tmp_path)
        annotations = read_annotations(save(path, path.read_text() + "Total,,1,2,3,4\n"))
        assert (triplets_by_image(annotations), problems(annotations)) == (
            EXPECTED,
            {"not-an-image": 1},
        )

    def test_scores_and_further_columns(self, tmp_path):
        header = self.HEADER.strip() + ";Score;object confidence;subject_colour;Checked by\n"
        rows = (
            "a.jpg;cat;1 2 3 4;on;mat;1 3 9 9;0,25;0,5;grey;kim\na.jpg;cat;1 2 3 4;by;mat;1 3 9 9;"
        )
        [graph] = read_annotations(save(tmp_path / "t.csv", f"{header}{rows}0,75")).graphs
        assert graph.relation_scores.tolist() == [0.25, 0.75]
        assert graph.object_scores.tolist() == [1, 0.5]
        assert graph.object_fields == {"colour": ["grey", None]}
        assert graph.relation_fields == {"Checked by": ["kim", None]}
        with pytest.raises(InputError, match=r"line 3: only some .* have a score"):
            read_annotations(save(tmp_path / "t.csv", header + rows))

    def test_a_confidence_in_words_is_no_score(self, tmp_path):
        text = f"{self.HEADER.strip()};confidence\na.jpg;cat;1 2 3 4;on;mat;1 3 9 9;high"
        [graph] = read_annotations(save(tmp_path / "t.csv", text)).graphs
        assert (graph.relation_scores, graph.relation_fields) == (None, {"confidence": ["high"]})

    def test_a_table_for_one_photo(self, tmp_path):
        header, row = (
            "subject,subjectAnn,predicate,object,objectAnn",
            'cat,"[1, 2, 3, 4]",on,mat,1 3 9 9',
        )
        [graph] = read_annotations(save(tmp_path / "yard.csv", f"{header}\n{row}")).graphs
        assert (graph.file_name, graph.boxes.tolist()) == ("yard.jpg", [[1, 2, 3, 4], [1, 3, 9, 9]])
        with pytest.raises(InputError, match=r"needs the column image\. If that is one of Bild"):
            read_annotations(save(tmp_path / "all.csv", f"{header},Bild\n{row},a.jpg\n{row},b.jpg"))

    def test_columns_of_width_and_height(self, tmp_path):
        text = (
            "file_name,subject,subject_x,subject_y,subject_w,subject_h,relation,object,object_box\n"
        )
        assert self.boxes(tmp_path, text + "a.jpg,cat,1,2,3,4") == [[1, 2, 4, 6]]

    @pytest.mark.parametrize(
        ("row", "message"),
        [
            ("a.jpg;cat;1 2 1.024 40", "thousands separator"),
            ("a.jpg;cat;1,5 2 1.024 40", "thousands separator"),
            ("a.jpg;cat;1 2 3px 4", "'3px' is not a number"),
            ("a.jpg;cat;1 2 3", "not four numbers"),
            ("a.jpg;cat;", "needs four numbers"),
            (";cat;1 2 3 4", "names no image"),
            ("a.jpg;big;cat;1 2 3 4;on;mat;1 2 3 4", "7 cells"),
            ('a.jpg;"cat;1 2 3 4\nb.jpg;dog;1 2 3 4', "quotation mark"),
        ],
    )
    def test_a_bad_row_is_named(self, row, message, tmp_path):
        with pytest.raises(InputError, match=f"line 2: .*{message}"):
            self.boxes(tmp_path, self.HEADER + row)
