import pytest

from fourd_perception.io.labels import label_at, read_labels, write_labels

HEADER = "recording,start_s,end_s,label\n"


def read(tmp_path, text, classes=("pick_up", "carry")):
    (tmp_path / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [span[:3] for span in read_labels(tmp_path / "labels.csv", ["run"], classes)["run"]]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "run,0.5,1,pick_up\nrun,2,3.25,carry\nother,0,1,unknown\n",
        "\ufeffRecording;Start_S;End_S;Label\r\nrun;0,5;1;Pick up\r\n;;;\r\nRUN.;2;3,25;CARRY\r\n",
        "My labels\n\nlabel\tend_s\tnote\tstart_s\trecording\ncarry\t3.25\t\t2\trun.mcap\npick_up\t1\tgood\t.5\trun/",
        'recording, start_s, end_s, label,\n"run", "0,5", 1, pick_up ,\nrun, 2, 3.25, carry,\n',
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == [(0.5, 1, "pick_up"), (2, 3.25, "carry")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("run,0,1,carry\n", "no header"),
        (HEADER + "run,0,2,carry\nrun,1,3,carry\n", "line 3 overlaps .*line 2"),
        (HEADER + "run,0,1,cary\n", "line 2: 'cary' is not one of"),
        (HEADER + "run,2,1,carry\n", "line 2: the end"),
        (HEADER + "run,0:01,2,carry\n", "line 2: '0:01' is not a number"),
        (HEADER + "run,0,5,1,5,carry\n", "line 2: there are more cells"),
        (HEADER + "rum,0,1,carry\n", "no row for the recording 'run'"),
        (HEADER + "run,0,1,carry\nruns,1,2,carry\n", "line 3: no bag named .runs.*slip"),
        (HEADER.encode("utf-16"), "not UTF-8"),
    ],
)
def test_faults_are_named_with_their_line(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text)


def test_gaps_are_idle_and_rounded_times_keep_their_frame(tmp_path):
    (tmp_path / "labels.csv").write_text(HEADER + "run,0.067,0.2,carry\nrun,0.267,1,ignore\n")
    spans = read_labels(tmp_path / "labels.csv", ["run"], ["carry"])["run"]
    assert [label_at(spans, frame / 15) for frame in range(5)] == ["idle", "carry", "carry", "idle", None]


def test_a_name_like_a_formula_stays_text_and_reads_back(tmp_path):
    write_labels(tmp_path / "out.csv", [("run", 0.0, 1.0, "=1+1")])
    text = (tmp_path / "out.csv").read_text()
    assert ",'=1+1" in text
    assert read(tmp_path, text, ["=1+1"]) == [(0, 1, "=1+1")]


@pytest.mark.parametrize("slip", ["pickup", "Pick ups", "pick_pu"])
def test_a_near_duplicate_name_is_reported_with_its_row(tmp_path, slip):
    rows = "".join(f"run,{second},{second + 1},{name}\n" for second, name in enumerate(["pick_up"] * 3 + [slip]))
    with pytest.raises(ValueError, match=f"line 5: '{slip}' is nearly 'pick_up'"):
        read(tmp_path, HEADER + rows, None)


def test_like_names_in_common_use_are_two_actions(tmp_path, capsys):
    names = ["lock", "Unlock", "step 1", "step_2"] * 3
    rows = "".join(f"run,{second},{second + 1},{name}\n" for second, name in enumerate(names))
    assert {label for _, _, label in read(tmp_path, HEADER + rows, None)} == {"lock", "unlock", "step_1", "step_2"}
    assert "line 3: 'Unlock' is nearly 'lock'" in capsys.readouterr().err
