"""What each data set's names and class numbers mean, as hints for `labelling`. What is not listed is left out."""

import re

Patterns = dict[str, str | None]  # from a regular expression to a hint; the first that matches counts

ACCAD: Patterns = {
    "Hop|Leap|Jump|Skip.*(Walk|Stand)|(Walk|Stand).*Skip|Run.*Crouch|Crouch.*Run|BoxToRun|RunToPick": None,
    "PickUp|PutDown": "pick_up",
    "LiftBox": "reach",
    "CrouchToLie": "lie_down",
    "LieToCrouch|CrouchTo|A7_Crouch": "stand_up",
    "Skipping|QuickSideStep": "travelling",
    "Crawl|SwingArms|Crouch": "other",
    "WalkToRun|RunToWalk": "gait",
    "Run": "run",
    "Walk|SideStep": "walk",
    "Stand|Sway|LookAround|LieDown": "idle",
}
HDM05: Patterns = {
    "depositFloor|grabFloor": "pick_up",
    "(grab|deposit)(High|Middle)": "reach",
    "lieDownFloor": "lie_down",
    "jog|run": "run",
    "sneak|walk(?!OnPlace)": "walk",
    "elbowToKnee|hop|kick|punch|rotateArms|squat|throw|jumpingJack": "other",
}
CMU: Patterns = {
    "02_03|09_(0|10|11)": "run",
    "02_0[12]|05_01|06_01|07_|08_|10_04|12_0[123]|35_01": "walk",
    "13_(11|13|32)": "travelling",
    "02_0[457]|13_|14_0[78]|16_0[12]": "other",
}
# Frames at 120 Hz, from the boundaries in the set's mocap.txt.
CMU_SPANS = {
    "86_01": [
        *(("walk", 0, 500), ("other", 600, 1100), ("walk", 1200, 1930), ("other", 2030, 2450)),
        *(("walk", 2550, 3150), ("other", 3250, 4579)),
    ],
    "86_09": [("walk", 0, 880), ("clap", 3100, 3600), ("walk", 3700, 4794)],
}
MESH2MOTION: Patterns = {
    "Sitting_Enter": "sit_down",
    "Sitting_Exit": "stand_up",
    "Sitting_Idle|Driving": "seated",
    "Death": "fall",
    "Greeting": "wave",
    "Interact": "reach",
    "^Idle$|^Idle_Loop|Listening|Crouch_Idle|Kneeling Tired|Tired Hunched|Meditate|Sleeping": "idle",
    "Dance|Talking|Punch_|Sword_Attack$|Bow|Confused|Consume|Crawl RM|Dizzy|Jab|Jacks|Pushup|Throw|Pump": "other",
}
BANDAI_NAMCO: Patterns = {
    "^wave|^bye": "wave",
    "^walk": "walk",
    "^run|^dash": "run",
    "^bow|^kick|^punch|^slash|^dance": "other",
}
KARD = {
    **dict.fromkeys((1, 2, 3), "wave"),
    **dict.fromkeys((5, 6, 7, 9, 10, 15, 16), "other"),
    **{4: "reach", 12: "pick_up", 13: "clap", 14: "walk", 17: "sit_down", 18: "stand_up"},
}
MSR_DAILY = {8: "other", 10: "other", 13: "walk", 15: "stand_up", 16: "sit_down"}
NUCLA = {
    1: "pick_up",
    2: "pick_up",
    4: "walk",
    5: "sit_down",
    6: "stand_up",
    8: "other",
    9: "other",
    11: "other",
    12: "walk",
}
UTKINECT = {
    **{"walk": "walk", "carry": "walk", "sitDown": "sit_down", "standUp": "stand_up", "pickUp": "pick_up"},
    **{"throw": "other", "waveHands": "wave", "clapHands": "clap"},
}


def match(patterns: Patterns, name: str) -> str | None:
    """The hint for a clip's name."""
    return next((hint for pattern, hint in patterns.items() if re.search(pattern, name)), None)
