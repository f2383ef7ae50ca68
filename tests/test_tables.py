import csv
from itertools import permutations

import pytest

from microseg_monai import MicrosegError, find_scans
from microseg_monai.io.case_tables import read_angles, read_psa_table, read_spacing_table
from microseg_monai.io.tables import write_table
from tests.helpers import noise, save_nifti, save_series
from tests.test_dicom_reading import series


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "filename,pixel size(mm)\nA_1.png,0.25\nb.png,0.5\n",
        "\ufeffFilename;Spacing (mm)\r\n\r\na_1.PNG;0,25\r\n;\r\nb;0,5\r\n",
        "Spacing of our scans,,\n,,\nhead circumference,case,spacing_mm\n44.3, a_1 ,0.25\n50,b,0.5\n",
        'sep=,\ncase,spacing\nC:\\scans\\a_1.nii.gz,"0,25"\nb,\n',
        "a_1\t2.5E-01\nb\t0.5",
    ],
)
def test_a_spacing_table_as_spreadsheets_save_it(text, table):
    assert read_spacing_table(table(text)).get(["A_1"]) == (0.25, 0.25)


def test_row_and_column_spacing_are_told_by_their_titles(table):
    assert read_spacing_table(table("case,column_mm,row_mm\na,0.2,0.1\n")).get(["a"]) == (0.1, 0.2)


@pytest.mark.parametrize(
    "text",
    [
        "-1.5\n0\n2.25\n",
        "angle\n-1,5\n0\n2,25\n",
        "Frame;Angle (°)\n2;0\n1;−1,5\n3;2,25\n",
        "-1.5,0,2.25",
        "slice,angle\n3,2.25\n1,-1.5\n2,0",
        "slice_location,angle\n9,-1.5\n8,0\n7,2.25",
    ],
)
def test_angles(text, table):
    assert read_angles(table(text)) == [-1.5, 0, 2.25]


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_angles, "1,5\n2,5\n", "several columns or decimal commas"),
        (read_angles, "frame\n1\n2\n", "another header"),
        (read_spacing_table, "spacing\n0.1\n", "no case name"),
        (read_spacing_table, "case,row_mm\na,0.1\n", "row_mm and column_mm"),
        (read_spacing_table, "case,spacing_x\na,0.1\n", "row_mm and column_mm"),
        (read_angles, "angle_rad\n0.1\n0.2\n", "degrees"),
        (read_psa_table, 'case,psa\na,"1,234"\n', "line 2.*thousands"),
        (read_psa_table, "case,psa\na,4\nb,<0.1\n", "line 3.*'<0.1'"),
        (read_psa_table, "case,psa\na,6,5\n", "line 2.*more cells"),
        (read_psa_table, "case,psa\na,4\nA,5\n", "line 3.*twice"),
        (read_psa_table, "no,study,psa\n1,a,4\n", "only the right one `file`"),
        (read_psa_table, "id,visit_id,psa\n1,2,4\n", "'id' and 'visit_id' could each"),
        (read_angles, "image,angle\n2,5\n1,4\n", "head it `frame`"),
        (read_spacing_table, "case,spacing (cm)\na,0.1\n", "millimetres"),
    ],
)
def test_an_ambiguous_table_says_why(read, text, cause, table):
    with pytest.raises(MicrosegError, match=f"table.csv.*{cause}"):
        read(table(text))


def test_patient_ids_are_matched_whole_and_never_against_folders(table):
    psa = read_psa_table(table("patient_id,psa\n2019/0042,55\n2,4\n"))
    assert [psa.get(["2", name], name) for name in ("2019/0042", "2024/0042", "77")] == [55, None, None]


@pytest.mark.parametrize("other", ["id", "name", "scan_date", "scan_no"])
def test_patient_ids_decide_beside_any_other_column(other, table):
    psa = read_psa_table(table(f"{other},patient_id,psa\n1,B,9\n2,A,4\n"))
    assert [psa.get(["1", "A"], "A"), psa.get(["2", "B"], "B"), psa.get(["1", "C"], "C")] == [4, 9, None]


@pytest.mark.parametrize("other", ["pathology", "series_number", "image_quality", "id"])
def test_a_column_that_only_sounds_like_a_name_is_not_one(other, table):
    psa = read_psa_table(table(f"{other},patient,psa\n2,1,4\n1,2,9\n"))
    assert [psa.get(["1"]), psa.get(["2"])] == [4, 9]


@pytest.mark.parametrize(
    ("titles", "first", "second"),
    [
        ("case,file", "2,1", "1,2"),
        ("id,Study name", "2,1.nii", "1,2.nii"),
        ("patient,visit_id", "1,2", "2,1"),
        ("case,series", "1,2", "2,1"),
        ("case,mask_name", "1,1_mask.nii", "2,2_mask.nii"),
        ("Patient Name,Patient ID", "Smith,1", "Jones,2"),
        ("case,PCA3 mRNA", "1,35", "2,12"),
    ],
)
def test_the_names_are_found_in_any_order_of_the_columns(titles, first, second, table):
    lines = [f"{titles},psa".split(","), f"{first},4".split(","), f"{second},9".split(",")]
    for order in permutations(range(3)):
        psa = read_psa_table(table("\n".join(",".join(cells[index] for index in order) for cells in lines)))
        assert [psa.get(["1"]), psa.get(["2"])] == [4, 9]


@pytest.mark.parametrize("text", ["patient,visit_id,psa\nP1,2,4", "case,series,psa\nP1,2,4", "case,path,psa\nP1,,4"])
def test_a_lesser_column_neither_lends_a_row_nor_hides_it(text, table):
    psa = read_psa_table(table(text))
    assert [psa.get(["2", name], name) for name in ("P1", "P3")] == [4, None]


def test_two_columns_of_numbers_serve_only_scans_with_a_patient_id(table):
    psa = read_psa_table(table("name,patient_id,psa\n1,2,4\n2,1,9\n"))
    assert psa.get(["1", "2"], "2") == 4
    with pytest.raises(MicrosegError, match="could each name"):
        psa.get(["1"])


def test_a_series_number_is_not_taken_for_a_patients(table, tmp_path):
    for folder, patient in (("1/2", "A"), ("2/3", "B")):
        save_series(tmp_path / folder, series(PatientID=patient))
    scans = find_scans(tmp_path)
    with pytest.raises(MicrosegError, match="rows '1' and '2' both fit"):
        read_psa_table(table("case,psa\n1,4\n2,19\n")).refuse_shared_rows(scans)
    for text in ("folder,psa\n1/2,4\n2/3,19\n", "id,mrn,psa\n1,A,4\n2,B,19\n"):
        assert list(map(read_psa_table(table(text)).of, scans)) == [4, 19]
    (file,) = find_scans(save_nifti(tmp_path / "1" / "2.nii", noise()))
    assert read_psa_table(table("file,psa\n1.nii,4\n2.nii,19\n")).of(file) == 19


@pytest.mark.parametrize("folder", ["1/2", "100/visit/2", "Patient_01/2", "2024/2/1"])
def test_a_patient_without_a_row_does_not_take_one_by_a_series_number(folder, table, tmp_path):
    (scan,) = find_scans(save_series(tmp_path / folder, series(PatientID="A")))
    with pytest.raises(MicrosegError, match="could be the patient's"):
        read_psa_table(table(f"case,psa\n{folder[-1]},19\n3,7\n")).of(scan)
    assert read_psa_table(table(f"case,psa\n{folder},4\n{folder[-1]},19\n")).of(scan) == 4


@pytest.mark.parametrize("folder", ["scans/2", "2024/2", "20240131/2", "batch1/2", "2/2", "patient02/2"])
def test_a_number_finds_its_row_where_no_other_could_be_the_patients(folder, table, tmp_path):
    (scan,) = find_scans(save_series(tmp_path / folder, series(PatientID="A")))
    assert read_psa_table(table("case,psa\n1,4\n2,19\n")).of(scan) == 19


def test_the_folder_of_the_table_is_no_patients(tmp_path):
    (scan,) = find_scans(save_series(tmp_path / "731" / "2", series(PatientID="A")))
    (tmp_path / "731" / "psa.csv").write_text("case,psa\n1,4\n2,19\n")
    assert read_psa_table(tmp_path / "731" / "psa.csv").of(scan) == 19


def test_a_visits_id_lends_no_row_to_another_patient(table):
    psa = read_psa_table(table("patient,id,psa\nP1,V1,4\nP2,V2,9\n"))
    assert [psa.get(["V1", name], name) for name in ("P1", "P2", "P3")] == [4, 9, None]


def test_an_id_that_is_no_serial_number_counts_beside_a_name(table):
    psa = read_psa_table(table("ID,Name,PSA\nP1,Smith,4\nP2,Jones,9\n"))
    assert [psa.get(["P1"]), psa.get(["sweep", "P2"], "P2"), psa.get(["jones"]), psa.get(["P3"])] == [4, 9, 9, None]


@pytest.mark.parametrize(
    "text", ["case,mrn,psa\nvisit1,A,4\nvisit3,,5\n,B,6", "mrn,scan,psa\nA,visit1,4\n,visit3,5\nB,,6"]
)
def test_a_row_that_names_a_scan_serves_no_other_and_must_be_its_patients(text, table):
    psa = read_psa_table(table(text))
    assert [psa.get([f"visit{number}"], "A") for number in (1, 2, 3)] == [4, None, 5] and psa.get(["any"], "B") == 6
    with pytest.raises(MicrosegError, match="whose PatientID is not the row's"):
        psa.get(["visit1"], "pseudonym")


def test_a_name_chooses_among_one_patients_rows(table):
    psa = read_psa_table(table("name,mrn,psa\n1,A,9\n2,A,4\n"))
    assert [psa.get(["1"], "A"), psa.get(["2"], "A"), psa.get(["1"])] == [9, 4, 9]
    with pytest.raises(MicrosegError, match="different values"):
        psa.get(["3"], "A")


def test_namesakes_are_told_apart_by_their_paths(table, tmp_path):
    for folder in "abc":
        save_nifti(tmp_path / folder / "scan.nii", noise())
    scans, spacing = find_scans(tmp_path), read_spacing_table(table("file,spacing\na/scan.nii,0.1\nb\\scan.nii,0.2\n"))
    spacing.refuse_shared_rows(scans)
    assert [spacing.get(scan.aliases) for scan in scans] == [(0.1, 0.1), (0.2, 0.2), None]
    with pytest.raises(MicrosegError, match="fits both"):
        read_spacing_table(table("file,spacing\nscan,0.1\n")).refuse_shared_rows(scans)


def test_a_workbook_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(MicrosegError, match="save its sheet as CSV"):
        read_psa_table(tmp_path / "psa.xlsx")


def test_text_is_never_written_as_a_formula(tmp_path):
    write_table(tmp_path / "out.csv", [{"case": "=1+1", "error_ml": -2.5}])
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))[1] == ["'=1+1", "-2.5"]
