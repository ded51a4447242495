"""What the labels of common marker sets and keypoint models stand for."""

import re

from kinemime.motion.body import SIDES
from kinemime.pipeline.formats.body.name_parsing import side_and_words

# A landmark's spellings, best first. Those in one pattern are averaged.
_MIDLINE = {
    "sacrum": ("v?sacr(al|um)?|vsac|s2|midpsis|sacrol", "root"),
    "c7": ("c7|cv7|backtop",),
    "head_top": ("tophead|headtop|ariel|vertex|teteh|headend",),
    "head_front": ("fronthead|headfront|glab(ella)?|forehead",),
    "head_back": ("rearhead|backhead|headback|headrear",),
    "pelvis": ("pelvis|hips?|midhip|hipcenter|spinebase",),
    "neck": ("neck|shouldercenter|spineshoulder",),
    "head": ("head",),
    "nose": ("nose",),
}
_SIDED = {
    "front_waist": ("asis?|ei?as|ias", "fwt|waistf(ront)?|frontwaist"),
    "back_waist": ("psis?|ei?ps|ips", "bwt|waistb(ack)?|backwaist"),
    "front_head": ("fhd|hdf|headf(ront)?|f(ront|ore)?head", "temple"),
    "back_head": ("bhd|hdb|headb(ack)?|b(ack)?head",),
    "ear": ("ear",),
    "shoulder_centre": ("sjc|ghj?c?|shouldercent(er|re)", "fsh|bsh"),
    "shoulder": ("sho|shl?|shou?ld(er)?(top)?|acr(omi(on|um))?|ac|acrom?|sae|saj|caj|shldr|top?sho", "aa"),
    "elbow_centre": ("ejc|elbowcent(er|re)",),
    "elbow": (
        "elb(ow)?(l|lat(eral)?|out)?|l(at)?el(b|bow)?|epilat|lat(eral)?epi(condyle)?|hle|cubl|humerusepicondyle",
        "outer?elb(ow)?|elbowouter",
    ),
    "inner_elbow": (
        "elb(ow)?(m|med(ial)?|in)|m(ed)?el(b|bow)?|iel|epimed|med(ial)?epi(condyle)?|hme|cubm",
        "inner?elb(ow)?|elbowinner",
    ),
    "thumb_wrist": ("wra|iwr|wrr|wrist(rad(ius|ial)?|in|thumb)|rad(ius|ial)(styloid)?|rsp|fasuperior|faradius",),
    "pinky_wrist": ("wrb|owr|wru|wrist(ulnar?|uln|out|pinky)|ulnar?styloid|usp|faulna|uhe", "ulna"),
    "lateral_wrist": ("wr(ist)?lat(eral)?|l(at)?wrist",),
    "medial_wrist": ("wr(ist)?med(ial)?|m(ed)?wrist",),
    "wrist": ("wjc|wr[ie]?|wrist|wrs",),
    "index": ("ihand|handin|hand2|hm2|mc2|d2m1|mcp?2|index(finger)?(mcp)?",),
    "pinky": ("ohand|handout|hand5|hm5|mc5|d5m1|mcp?5|pinky(mcp)?",),
    "hand": ("fin(ger)?(tip)?|hand|hnd|mcp?3",),
    "hip_centre": ("hjc|hipcent(er|re)|fep",),
    "hip": ("hip|gtr?o?|troc(hanter)?|ftc",),
    "knee_centre": ("kjc|kneecent(er|re)|feo",),
    "knee": ("knee?(l|lat(eral)?|out|1)?|l(at)?(kn|knee|epi)|fle|lfc|outer?knee|kneeouter",),
    "inner_knee": ("knee?(m|med(ial)?|in)|m(ed)?(kn|kne|knee|epi)|kni|fme|mfc|inner?knee|kneeinner",),
    "ankle_centre": ("ajc|anklecent(er|re)|tio",),
    "ankle": ("ank(le)?(l|lat(eral)?|out)?|l(at)?(mal|ank|ankle)|mall?|fal|outer?ankle|ankleouter",),
    "inner_ankle": ("ank(le)?(m|med(ial)?|in)|m(ed)?(mal|ank|ankle)|malm|tam|inner?ankle|ankleinner",),
    "heel": ("hee|heel|hel|calc(a|aneus)?|fcc|cal",),
    "toe": (
        "toe|mt2|fm2|met",
        "(big|small)toe",
        "toe(lat|med|in|out)|mt[15]|fm[15]|foot(med|lat)",
        "toetip|footindex",
    ),
    "foot": ("foot",),
    "midfoot": ("midfootlat|mfl|mt5|5meta",),
    "shank": (r"(shank|tib|sh|sk)(upper|front|rear|\d)",),
}
# Positions of a skeleton's bones, each of which is named for what starts there.
_BONES = {
    "shoulder": ("(u|up|upper)?arm|shldr|humerus",),
    "elbow": ("(f|fore|low|lower)arm|radius",),
    "wrist": ("hand",),
    "hand": ("hand(end|endsite|middle1)",),
    "index": ("handindex1",),
    "pinky": ("handpinky1",),
    "hip": ("up(per)?leg|thigh|femur",),
    "knee": ("(low(er)?)?leg|shin|calf|tibia",),
    "ankle": ("foot",),
    "toe": ("toes?(base)?|ball", "footend(site)?"),
}


def find_landmarks(labels: list[str]) -> dict[str, list[int]]:
    """The columns at each landmark, which is named like `left_elbow`. One with no side has none in its name."""
    spellings = [_spellings(label) for label in labels]
    found = _matches(spellings, _SIDED)
    if not any(name.endswith(("elbow", "elbow_centre")) for name in found):
        found = max(found, _matches(spellings, _BONES), key=lambda names: sum("elbow" in name for name in names))
    found = with_limb_ends(found)
    found = {name.replace("_foot", "_toe"): found[name] for name in sorted(found, key=lambda name: "toe" in name)}
    return found | _matches([[(None, label[-1][1])] for label in spellings], _MIDLINE)


def with_limb_ends(found: dict[str, list[int]]) -> dict[str, list[int]]:
    """A hand with no wrist, or a foot with no ankle, is where its limb ends. OpenNI names them so."""
    renamed = {}
    for side in SIDES:
        for middle, end, beyond in (("elbow", "wrist", "hand"), ("knee", "ankle", "foot")):
            has_end = any(name.startswith(side) and end in name for name in found)
            if f"{side}_{middle}" in found and not has_end:
                renamed[f"{side}_{beyond}"] = f"{side}_{end}"
    return {renamed.get(name, name): columns for name, columns in found.items()}


def _spellings(label: str) -> list[tuple[str | None, str]]:
    """The ways to read a label as a side and a name. The last has no side."""
    label = re.sub(r"(?i)^(body|pose)_", "", label)  # FreeMoCap tells the body's points from the face's so
    whole = re.sub(r"[\W_]", "", label.rpartition(":")[2].lower())
    side, words = side_and_words(label)
    readings: list[tuple[str | None, str]] = [(side, "".join(words))] if side else []
    if whole[:1] in ("l", "r"):
        readings.append(("left" if whole[0] == "l" else "right", whole[1:]))
    if infixed := re.fullmatch(r"(waist|head)([lr])(front|back)", whole):
        readings.append(("left" if infixed[2] == "l" else "right", infixed[1] + infixed[3]))
    return [*readings, (None, whole)]


def _matches(spellings: list[list[tuple[str | None, str]]], table: dict) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    claimed: set[int] = set()
    for side in ("left", "right", None):
        # Of labels that are spelt alike, the first is the measured one.
        names = {
            name: column
            for column, readings in reversed(list(enumerate(spellings)))
            for its_side, name in readings
            if its_side == side and column not in claimed
        }
        for landmark, patterns in table.items() if names else ():
            for pattern in patterns:
                if columns := sorted(names[name] for name in filter(re.compile(pattern).fullmatch, names)):
                    found[f"{side}_{landmark}" if side else landmark] = columns
                    break
        claimed.update(column for columns in found.values() for column in columns)
    return found
