import json
import time
import zipfile

import pytest

from ctassist import InputError
from ctassist.batch.cohort.privacy import holds_name, name_spellings
from ctassist.batch.discovery import find_cases
from ctassist.batch.output.case_ids import assign_ids
from support.dicom import write_series
from support.scans import lung

CLICKS = [((-56.19, 86.0, -115.5), (1.5, 2.0, 3.0)), ((10.0, -1234.5, 0.0),)]
CLEAN = "path,R,A,S\nä/a.nrrd,-56.19,86,-115.5\nä/a.nrrd,1.5,2,3\nb,10,-1234.5,0\n"
LPS = "path,L,P,S\nä/a.nrrd,56.19,-86,-115.5\nä/a.nrrd,-1.5,-2,3\nb,-10,1234.5,0\n"


def plan_tree(source, keep_folder_names=True):
    return assign_ids(find_cases(source, True, source / "out"), [], keep_folder_names)


def plan(folder, text):
    (folder / "cases.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return plan_tree(folder / "cases.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.replace("\n", "\r"),
        "path,click,kind,side,iv\nä/a.nrrd,-56.19 86 -115.5; 1.5 2 3,CT,L,Y\nb,10 -1234.5 0,CT,R,N\n",
        CLEAN.replace("path,", "folder,file,").replace("/", ",").replace("\nb", "\n,b"),
        CLEAN.replace(",", ";").replace(";S", ";S;note, if any"),
        "path,click\nä/a.nrrd,-56.19 86 -115.5; 1.5 2 3\nb,10;-1234.5;0\n",
        CLEAN.replace(",", ";").replace(".19", ",19").replace(".5", ",5"),
        CLEAN.replace(",", "\t").replace(".19", ",19").replace(".5", ",5"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\nCohort 7, by path; from May\n\n" + CLEAN.replace(",", ";").replace("\nb", "\n;;;\n\nb"),
        CLEAN.replace("path,R,A,S", " PATH , r (mm),Click_A,s").replace(",", ", "),
        CLEAN.replace("/", "\\").replace("-56", "\u221256").replace("-1234.5", '"-1,234.5"'),
        LPS,
        'path,click (LPS)\nä/a.nrrd,56.19 -86 -115.5; -1.5 -2 3\nb,"-10,1234.5,0"\n',
        "path,Point RAS [mm]\nä/a.nrrd,-56.19 86 -115.5; 1.5 2 3\nb,10 -1234.5 0\n",
        "path,click 1,click 2\nä/a.nrrd,-56.19 86 -115.5,1.5 2 3\nb,10 -1234.5 0,\n",
        "path,click,system\nä/a.nrrd,56.19 -86 -115.5; -1.5 -2 3,LPS\nb,10 -1234.5 0,ras\n",
        *(
            CLEAN.replace("R,A,S", heading)
            for heading in ("x_ras,y_ras,z_ras", "clickR,clickA,clickS", "pos_r,pos_a,pos_s", "RAS R,RAS A,RAS S")
        ),
        *(
            LPS.replace("L,P,S", heading)
            for heading in ("x (LPS),y (LPS),z (LPS)", "LPS_x_mm,LPS_y_mm,LPS_z_mm", "Point L,Point P,Point S")
        ),
        LPS.replace("\n", ",,\n").replace("L,P,S,,", "coordX,coordY,coordZ,seriesuid,diameter_mm"),
        'note,File,Click\nx,ä/a.nrrd,"(-56.19, 86, -115.5)"\n,ä/a.nrrd,1.5 2 3\n,b,"10,-1234.5,0"\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    cases = plan(tmp_path, text)
    assert [(case.id, case.source.path) for case in cases] == [("ä_a", tmp_path / "ä/a.nrrd"), ("b", tmp_path / "b")]
    assert [case.clicks for case in cases] == CLICKS


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("c,1,5,2,5,3,5", "Line 5 has more cells"),
        ('c,"1,234",2,3', "Line 5: 1,234 may have"),
        ("c,1,,3", "Line 5"),
        ("c,nan,2,3", "Line 5"),
        (",1,2,3", "Line 5 has no path"),
    ],
)
def test_a_bad_row_costs_only_its_case(tmp_path, row, cause):
    *good, bad = plan(tmp_path, CLEAN + row)
    assert [case.clicks for case in good] == CLICKS
    assert cause in str(bad.refusal)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("R,A,S", "x,y,z"), "do not say which"),
        *(
            (CLEAN.replace("R,A,S", heading), "cannot be read as clicks")
            for heading in (
                "coordX,coordY,coordZ",
                "i,j,k",
                "voxel_x,voxel_y,voxel_z",
                "R (cm),A (cm),S (cm)",
                "R,A,height",
                "nodule_x,nodule_y,nodule_z",
                "centerX,centerY,centerZ",
            )
        ),
        *(
            (f"path,{heading}\na,10 20 30", "cannot be read as clicks")
            for heading in ("click (IJK)", "click [cm]", "Koordinaten", "position", "centroid")
        ),
        ("path,R,A,S,click (voxel)\na,,,,10 20 30", "cannot be read as clicks"),
        (CLEAN.replace("path", "where"), "no column named path"),
        (CLEAN.replace("R,A", "R,R"), "two columns"),
        (b"PK\x03\x04\x14\x00\x00\x00" * 20, "save it as CSV"),
        (CLEAN.replace(",3\n", ',"3\n'), "quotation mark in line 3"),
        ("path,R,A,S\n", "no cases"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        plan(tmp_path, text)


@pytest.mark.parametrize(
    ("rows", "refused"),
    [
        (["a,-56,2,-86,-115"], [True]),
        (["a,-56,-86,4,-115", "b,1.5,2,3,"], [True, False]),
        (["a,-56,-86,-115,5", "b,1,2,3,solid"], [True, False]),
        (["a,10,20,30,6", "b,1.5,2,3,8"], [True, False]),
        (["a,-56,2,-86,-115", "b,1.5,2,3,-640"], [True, False]),
        (["a,-56,-86,-115,6"], [True]),
        (["a,-56,-86,-115,-640", "b,10.0,20,30,6", "c,10,20,30,solid"], [False, False, False]),
    ],
)
def test_a_row_that_a_decimal_comma_may_have_shifted_is_refused(tmp_path, rows, refused):
    cases = plan(tmp_path, "\n".join(["path,R,A,S,note", *rows]))
    assert ["Line 2 can be read in two ways" in str(case.refusal) for case in cases] == refused


@pytest.mark.parametrize("cell", ["3000566", "3000566.0", '"3000566,0"', "3 000 566"])
def test_a_series_number_may_be_written_as_a_decimal(tmp_path, cell):
    assert plan(tmp_path, f"path,series\na,{cell}")[0].source.series == "3000566"


def test_an_id_is_one_case_however_its_accents_are_stored(tmp_path):
    (case,) = plan(tmp_path, "id,path,R,A,S\nZo\u00eb,a,1,2,3\nZoe\u0308,a,4,5,6")
    assert (case.id, len(case.clicks)) == ("Zoë", 2)


def test_text_in_any_script_keeps_its_letters(tmp_path):
    assert plan(tmp_path, "id,path,R,A,S\nЖюлиф,a,\u221256,0,0")[0].id == "Жюлиф"


def test_other_columns_are_not_taken_for_clicks(tmp_path):
    text = "path,position,location,spacing,clicked by,click date,clicks_checked,sex\n"
    text += "a,HFS,RUL,0.7 0.7 2.5,Ann,2026-01-02,1,F"
    assert [(case.clicks, case.refusal) for case in plan(tmp_path, text)] == [((), None)]


@pytest.mark.parametrize("headings", ["R1,A1,S1,L2,P2,S2", "R,A,S,L.1,P.1,S.1", "R,A,S,x2 (LPS),y2 (LPS),z2 (LPS)"])
def test_numbered_columns_are_further_clicks(tmp_path, headings):
    cases = plan(tmp_path, f"path,{headings}\na,1.0,2,3,4.0,5,6\nb,1.0,2,3,,,")
    assert [case.clicks for case in cases] == [((1, 2, 3), (-4, -5, 6)), ((1, 2, 3),)]


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        *((headings, "1.0,2,3") for headings in ("Left,Posterior,Superior", "cx,cy,cz", "x1,y1,z1")),
        *((heading, "1 2 3") for heading in ("lesion", "target", "Punkt")),
        *((heading, "a.mrk.json") for heading in ("points", "point file", "markups (LPS)")),
    ],
)
def test_clicks_under_an_unknown_heading_are_not_passed_over(tmp_path, headings, cells):
    with pytest.raises(InputError, match="cannot be read as clicks"):
        plan(tmp_path, f"path,{headings}\na,{cells}")


def test_a_click_whose_system_is_unclear_costs_its_case(tmp_path):
    cases = plan(tmp_path, "path,x,y,z,coordinate system\na,1.0,2,3,LPS\nb,1.0,2,3,\nc,1.0,2,3,IJK")
    assert [case.refusal.kind if case.refusal else case.clicks for case in cases] == [
        ((-1, -2, 3),),
        *["which_system"] * 2,
    ]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Dvořák", "cp1250"),
        ("Łódź", "cp1250"),
        ("Győr", "cp1250"),
        ("山田", "cp932"),
        ("患者01", "cp932"),
        ("Д1", "cp1251"),
        ("case-12\u0431", "cp1251"),
        ("Иванов", "cp1251"),
        ("张三", "gbk"),
        ("환자1", "cp949"),
        ("Y\u0131lmaz", "cp1254"),
    ],
)
def test_an_id_in_another_code_page_is_never_garbled(tmp_path, name, encoding):
    with pytest.raises(InputError, match="save it as CSV UTF-8"):
        plan(tmp_path, f"id,path,R,A,S\n{name},a,1,2,3\n".encode(encoding))
    assert plan(tmp_path, f"id,path,R,A,S,note\nA,a,1,2,3,{name}\n".encode(encoding))[0].clicks == ((1, 2, 3),)


def test_windows_1252_is_read_where_its_letters_are_certain_or_a_file_proves_them(tmp_path):
    (tmp_path / "Hélène").mkdir()
    text = "id,path\nMüller-José,a\nHélène,Hélène\nC,Søren"
    cases = plan(tmp_path, text.encode("cp1252"))
    assert [(case.id, case.refusal and case.refusal.kind) for case in cases] == [
        ("Müller-José", None),
        ("Hélène", None),
        ("C", "path_encoding"),
    ]


@pytest.mark.parametrize("column", ["path", "markups", "reference"])
def test_one_file_proves_a_western_table_for_all_its_ids(tmp_path, column):
    (tmp_path / "Hélène").touch()
    cells = {"path": "a", column: "Hélène"}
    text = f"id,{','.join(cells)}\nA,{','.join(cells.values())}\nLefèvre,b\nPeña-Søren,c\n"
    assert [case.id for case in plan(tmp_path, text.encode("cp1252"))] == ["A", "Lefèvre", "Peña-Søren"]
    with pytest.raises(InputError, match="ID in line 5"):
        plan(tmp_path, (text + "Y\u0131lmaz,d").encode("cp1254"))


POINTS = "label,l,p,s,defined,selected,visible,locked,description\nF-1,-1,-2,3,1,1,1,0,\nF-2,0,0,0,0,1,1,0,\n"
FCSV = "# CoordinateSystem = LPS\n1,-1.5,-2,3,0,0,0,1,1,1,0,Läsion,,,2,0\n2,,,,0,0,0,1,1,1,0,Läsion,,,0,0\n"


@pytest.mark.parametrize(
    "data",
    [
        FCSV.encode("cp1252"),
        FCSV.encode("utf-16"),
        ("# Markups\n" + FCSV).replace("\n", "\r").encode(),
        FCSV.replace("Läsion", "left, upper").encode(),
        FCSV.replace("Läsion", '"left, upper"').encode(),
        FCSV.replace(",", ", ").encode(),
        FCSV.replace(",,2,0", ",,2.0,0.0").encode(),
        FCSV.replace(",", ";").replace(".", ",").encode(),
    ],
)
def test_point_lists_as_people_save_them(tmp_path, data):
    (tmp_path / "F.fcsv").write_bytes(data)
    assert plan(tmp_path, "path,markups\na,F.fcsv")[0].clicks == ((1.5, 2, 3),)


def test_a_point_list_with_decimal_commas_between_commas_is_refused(tmp_path):
    (tmp_path / "F.fcsv").write_text(FCSV.replace(".", ","))
    assert "Line 2 can be read in two ways" in str(plan(tmp_path, "path,markups\na,F.fcsv")[0].refusal)


def test_a_recent_point_list_that_lost_its_header_is_not_taken_for_ras(tmp_path):
    (tmp_path / "F.fcsv").write_text(FCSV.partition("\n")[2])
    assert "whether its points are LPS or RAS" in str(plan(tmp_path, "path,markups\na,F.fcsv")[0].refusal)


def markups(system, *position):
    points = [{"position": position}, {"position": [0, 0, 0], "positionStatus": "undefined"}]
    return json.dumps({"markups": [{"type": "Fiducial", "coordinateSystem": system, "controlPoints": points}]})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ct.mrk.json", markups("RAS", 1, 2, 3)),
        ("ct.mrk.json", markups("LPS", -1, -2, 3)),
        ("F.fcsv", "# CoordinateSystem = LPS\n# columns = id,x,y,z\n1,-1,-2,3,0,0,0,1,1,1,0,F-1,,,2,0\n"),
        ("F.csv", POINTS),
        ("ct.csv", POINTS.replace("l,p,s", "r,a,s").replace("-1,-2", "1,2")),
        ("F.tsv", POINTS.replace(",", "\t")),
        ("F.csv", POINTS.replace(",", ";").replace("-2", "-2,0").upper()),
        ("F.csv", "label,l,p,s\nF-1,-1,-2,3\n"),
        ("F.fcsv", "# CoordinateSystem = 0\nvtkMRMLMarkupsFiducialNode_0,1,2,3,0,0,0,1,1,1,0,F-1,,\n"),
    ],
)
def test_markups_are_read_in_the_system_that_they_declare(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (tmp_path / "ct.nrrd").touch()
    listed = [plan(tmp_path, f"path,{column}\nct.nrrd,{name}") for column in ("markups", "click")]
    for cases in (plan_tree(tmp_path), *listed):
        assert [case.clicks for case in cases] == [((1, 2, 3),)]


def test_our_signed_copies_are_skipped_and_other_archives_refused(tmp_path):
    for name, content in (("signed-20270101-0a1b2c.zip", "nodules.json"), ("signed-consent.zip", "1.dcm")):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr(content, "{}")
    found = {
        case.source.path.name: ((case.refusal or case.source.refusal).kind, case.is_skipped)
        for case in plan_tree(tmp_path)
    }
    assert found == {
        "signed-20270101-0a1b2c.zip": ("is_signed_copy", True),
        "signed-consent.zip": ("unreadable", False),
    }


def test_clicks_are_not_lent_to_a_neighbouring_scan(tmp_path):
    for name in ("a.nrrd", "b.nrrd"):
        (tmp_path / name).touch()
    (tmp_path / "a.mrk.json").write_text(markups("RAS", 1, 2, 3))
    (tmp_path / "F.csv").write_text(POINTS)
    first, second, unused = plan_tree(tmp_path)
    assert (len(first.clicks), second.clicks, unused.refusal.kind, unused.is_skipped) == (1, (), "unused_markups", True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (POINTS.replace("l,p,s", "x,y,z"), "do not say which"),
        (POINTS + "Total,-1.0,-2,3,,,,,", "'defined' must be 0 or 1"),
        (POINTS.replace("-2,3", "-2,3,1"), "two ways"),
        (markups("RAS", 1, 2, 3).replace("Fiducial", "Line"), "no point list"),
    ],
)
def test_a_listed_markups_file_without_clear_points_costs_its_case(tmp_path, text, cause):
    (tmp_path / (name := "F.mrk.json" if text.startswith("{") else "F.csv")).write_text(text)
    assert cause in str(plan(tmp_path, f"path,markups\na,{name}")[0].refusal)


@pytest.mark.parametrize(("name", "folder"), [("KIM^JUN", "KIMJUN"), ("LI^WEI", "WeiLi_2020"), ("DOE^JOHN", "JDOE")])
def test_short_names_are_found_in_folder_names(tmp_path, name, folder):
    write_series(tmp_path / folder, lung(10).scan(), [0], PatientName=name)
    assert plan_tree(tmp_path)[0].id.startswith("case-")


def test_a_name_is_found_in_a_folder_name_that_is_not_utf_8():
    assert holds_name("M\udcfcller 1", name_spellings("Müller^Zoë"))


def test_kept_folder_names_name_nobody_and_never_collide(tmp_path):
    for folder in ("Mueller_Zoe", "MULLER2026", "plain"):
        write_series(tmp_path / folder, lung(10).scan(), [0])
    for name in ("ct.nrrd", "CT.nii.gz", "zoë.nrrd", "con.nrrd"):
        (tmp_path / name).touch()
    ids = [case.id for case in plan_tree(tmp_path)]
    assert len({text.casefold() for text in ids}) == 7
    assert {"plain", "_con"} < set(ids)
    assert sum(text.startswith("case-") for text in ids) == 3
    assert [case.id for case in plan(tmp_path, "id,path\n../../up,ct.nrrd")] == ["_.._up"]


def test_planning_takes_time_in_proportion_to_the_cases(tmp_path):
    seconds = []
    for count in (100, 1000):
        for number in range(count):
            folder = tmp_path / str(count) / str(number)
            folder.mkdir(parents=True)
            (folder / "ct.nrrd").touch()
            (folder / "F.mrk.json").write_text(markups("RAS", number, 2, 3))
        start = time.process_time()
        cases = plan_tree(tmp_path / str(count), keep_folder_names=False)
        seconds.append(time.process_time() - start)
    assert {case.clicks[0][0] for case in cases} == set(range(1000))
    assert seconds[1] < 30 * seconds[0]
