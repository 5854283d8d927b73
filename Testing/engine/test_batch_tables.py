import json

import pytest

from ctassist import InputError
from ctassist.batch.discovery import plan_cases
from support.dicom import write_series
from support.scans import lung

CLICKS = [((-56.19, 86.0, -115.5), (1.5, 2.0, 3.0)), ((10.0, -1234.5, 0.0),)]
CLEAN = "path,R,A,S\nä/a.nrrd,-56.19,86,-115.5\nä/a.nrrd,1.5,2,3\nb,10,-1234.5,0\n"


def plan(folder, text, job="nodule"):
    (folder / "cases.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return plan_cases(folder / "cases.csv", job, folder / "out")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".19", ",19").replace(".5", ",5"),
        CLEAN.replace(",", "\t").replace(".19", ",19").replace(".5", ",5"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\nCohort 7, by path; from May\n\n" + CLEAN.replace(",", ";").replace("\nb", "\n;;;\n\nb"),
        CLEAN.replace("path,R,A,S", " PATH , r (mm),Click_A,s").replace(",", ", "),
        CLEAN.replace("/", "\\").replace("-56", "\u221256").replace("-1234.5", '"-1,234.5"'),
        "path,L,P,S\nä/a.nrrd,56.19,-86,-115.5\nä/a.nrrd,-1.5,-2,3\nb,-10,1234.5,0\n",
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
        (CLEAN.replace("path", "where"), "no column named path"),
        (CLEAN.replace("R,A", "R,R"), "two columns"),
        (CLEAN.encode("cp1252"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace(",3\n", ',"3\n'), "quotation mark"),
        ("path,R,A,S\n", "no cases"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        plan(tmp_path, text)


def markups(system, *position):
    points = [{"position": position}, {"position": [0, 0, 0], "positionStatus": "undefined"}]
    return json.dumps({"markups": [{"type": "Fiducial", "coordinateSystem": system, "controlPoints": points}]})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ct.mrk.json", markups("RAS", 1, 2, 3)),
        ("ct.mrk.json", markups("LPS", -1, -2, 3)),
        ("F.fcsv", "# CoordinateSystem = LPS\n# columns = id,x,y,z\n1,-1,-2,3,0,0,0,1,1,1,0,F-1,,,2,0\n"),
        ("F.fcsv", "# CoordinateSystem = 0\nvtkMRMLMarkupsFiducialNode_0,1,2,3,0,0,0,1,1,1,0,F-1,,\n"),
    ],
)
def test_markups_are_read_in_the_system_that_they_declare(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (tmp_path / "ct.nrrd").touch()
    for cases in (plan_cases(tmp_path, "nodule", tmp_path / "out"), plan(tmp_path, f"path,markups\nct.nrrd,{name}")):
        assert [case.clicks for case in cases] == [((1, 2, 3),)]


def test_clicks_are_not_lent_to_a_neighbouring_scan(tmp_path):
    for name in ("a.nrrd", "b.nrrd"):
        (tmp_path / name).touch()
    (tmp_path / "a.mrk.json").write_text(markups("RAS", 1, 2, 3))
    assert [len(case.clicks) for case in plan_cases(tmp_path, "nodule", tmp_path / "out")] == [1, 0]


@pytest.mark.parametrize(("name", "folder"), [("KIM^JUN", "KIMJUN"), ("LI^WEI", "WeiLi_2020"), ("DOE^JOHN", "JDOE")])
def test_short_names_are_found_in_folder_names(tmp_path, name, folder):
    write_series(tmp_path / folder, lung(10).scan(), [0], PatientName=name)
    assert plan_cases(tmp_path, "optic", tmp_path / "out")[0].id.startswith("case-")


def test_ids_name_nobody_and_never_collide(tmp_path):
    for folder in ("Mueller_Zoe", "MULLER2026", "plain"):
        write_series(tmp_path / folder, lung(10).scan(), [0])
    for name in ("ct.nrrd", "CT.nii.gz", "zoë.nrrd", "con.nrrd"):
        (tmp_path / name).touch()
    ids = [case.id for case in plan_cases(tmp_path, "optic", tmp_path / "out")]
    assert len({text.casefold() for text in ids}) == 7
    assert {"plain", "_con"} < set(ids)
    assert sum(text.startswith("case-") for text in ids) == 3
    assert [case.id for case in plan(tmp_path, "id,path\n../../up,ct.nrrd", "optic")] == ["_.._up"]
