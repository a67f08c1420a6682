import pytest

from fourd_perception.labels.label_file import Span, canonical, label_at, read_labels, write_labels
from fourd_perception.labels.label_times import check_times
from fourd_perception.labels.point_labels import read_classes

HEADER = "recording,start_s,end_s,label\n"
NOTED = "recording,start_s,end_s,label,notes\n"


def read(tmp_path, text, classes=("pick_up", "carry")):
    (tmp_path / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [span[:3] for span in read_labels(tmp_path / "labels.csv", ["run"], classes)["run"]]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "run,0.5 s,1s,pick_up\nrun,2,3.25,carry\nother,0,1,unknown\n",
        "\ufeffRecording;Start_S;End_S;Label\r\nrun;0,5;1;Pick up\r\n;;;\r\nRUN.;2;3,25;CARRY\r\n",
        "My labels\n\nlabel\tend_s\tnote\tstart_s\trecording\ncarry\t3.25\t\t2\trun.mcap\npick_up\t1\tgood\t.5\trun/",
        'recording, start_s, end_s, label,\n"run", "0,5", 1, pick_up ,\nrun, 2, 3.25, carry,\n',
        'recording,start_s,end_s,label,notes\nrun,0.5,1,pick_up,"slow,\nthen 2, or 3"\nrun,2,3.25,carry,a 5" box\n',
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
        (HEADER + "run,,2,carry\n", "line 2: a time is missing"),
        (HEADER + "run,0:01,2,carry\n", "line 2: '0:01' is not a number"),
        (HEADER + "run,0,5,1,5,carry\n", "line 2: there are more cells"),
        (HEADER + "rum,0,1,carry\n", "no row for the recording 'run'"),
        (HEADER + "run,0,1,carry\nruns,1,2,carry\n", "line 3: no bag named .runs.*slip"),
        (NOTED + 'run,0,1,carry,"too fast\nrun,1,2,carry,\n', "line 2: a quote is left open"),
        (NOTED + 'run,0,1,carry,"too fast\nrun,1,2,carry,\nrun,2,3,carry,5"\n', "line 2: a quote is left open"),
        (HEADER + 'run,0,1,carry\nrun,1,2,"carry\nrun,2,3,carry\n', "line 3: a quote is left open"),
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


def test_a_minus_sign_tells_names_apart_and_a_hyphen_does_not(tmp_path):
    names = ["turn 90"] * 3 + ["Turn -90", "turn \u221290", "turn-90", "turn_-90"]
    rows = "".join(f"run,{second},{second + 1},{name}\n" for second, name in enumerate(names))
    labels = [label for _, _, label in read(tmp_path, HEADER + rows, None)]
    assert labels[2:] == ["turn_90", "turn_-90", "turn_-90", "turn_90", "turn_-90"]
    assert canonical("-90") == "-90"


@pytest.mark.parametrize(
    ("label", "classes", "meant"),
    [
        ("turn -90", ["turn_90", "turn_-90"], "turn_-90"),
        ("turn 90", ["turn_-90", "turn_90"], "turn_90"),
        ("turn -90", ["turn_90"], "turn_90"),  # a model of release 0.2.0
        ("-90", ["_90"], "_90"),
        ("turn_90", ["turn_-90"], "turn_-90"),  # labels that it imported
    ],
)
def test_names_stored_without_their_sign_still_match(tmp_path, label, classes, meant):
    assert read(tmp_path, f"{HEADER}run,0,1,{label}\n", classes) == [(0, 1, meant)]


@pytest.mark.parametrize(
    "text",
    [
        "1 table\n2 coffee mug\n",
        "id,name,colour\n1,table,#ff0000\n2,Coffee mug,#00FF00\n",
        "1;#ff0000;table\n2;#00ff00;coffee mug\n",
        "1,table,255,0,0\n2,coffee mug,0,255,0\n",
        "1 table #ff0000\n2 coffee mug 0 255 0\n",
        "colour;name;id\n#ff0000;table;1\n#00ff00;coffee mug;2\n",
        "1. table\n2. coffee mug\n",
        "My classes\n\n1) table\n2 - coffee mug  # the big one\n",
        '"1"\t"table"\n"2"\t"coffee-mug"\n',
        "0: unlabelled\n1: table\n2 = coffee mug\n",
    ],
)
def test_class_lists_as_people_type_them(tmp_path, text):
    (tmp_path / "classes.txt").write_text(text)
    assert read_classes(tmp_path / "classes.txt") == {1: "table", 2: "coffee_mug"}


def test_a_stored_class_list_keeps_its_names_and_a_mistyped_first_line_is_no_title(tmp_path):
    (tmp_path / "classes.txt").write_text("0 unlabelled\n1 table,#ff0000\n2 _mug\n3 slope_-5\n")
    assert read_classes(tmp_path / "classes.txt") == {1: "table,#ff0000", 2: "_mug", 3: "slope_-5"}
    (tmp_path / "classes.txt").write_text("1table\n2 mug\n")
    with pytest.raises(ValueError, match="line 1"):
        read_classes(tmp_path / "classes.txt")


@pytest.mark.parametrize(
    ("spans", "whole", "warning"),
    [
        ([(0, 2, "a"), (2, 4.5, "b"), (4.5, 999, "idle")], True, ""),
        ([(0, 60, "a")], True, "are the times in seconds?"),
        ([(0, 2, "a"), (4.2, 4.5, "b")], True, "1 of its 2 events are left out"),
        ([(0, 2, "a"), (40, 60, "b")], False, "1 of its 2 events are left out"),
        ([(0.01, 0.05, "a")], True, "no cloud falls within this event"),
    ],
)
def test_events_that_do_not_fit_four_seconds_of_clouds_get_a_word(capsys, spans, whole, warning):
    check_times("run", [Span(*span) for span in spans], [frame / 10 for frame in range(40)], whole)
    said = capsys.readouterr().err
    assert warning in said
    assert bool(said) == bool(warning)
