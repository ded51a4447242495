"""Prints a long command's options in titled groups. Typer does that only through rich, which is slow to import."""

from typing import Any

from typer.core import TyperCommand

_VIDEO = "--person --tracker --hands --cameras"
_DISTURBANCES = "--push --tilt --payload --delay --no-predictor --balance"
_REAL_ROBOT = "--address --driver-option --arm --countdown --dry-run"
# For each command, the groups' titles and their flags, in the order in which they are printed.
GROUPS = {
    "convert": {
        "Outputs": "--output --format --fps --report --json",
        "Clips": "--start --end --stance --split",
        "The robot": "--robot --retime --no-mend",
        "The score": "--tolerance --mirror --library --stiffness --performer --stretch",
        "Reading motion files": "--mapping --body --input-fps --take",
        "Tracking video": _VIDEO,
        "Simulation": "--simulate --policy --driver --practice --fresh",
        "Disturbances and balance, in simulation": _DISTURBANCES,
        "Batches": "--workers --scheduler",
    },
    "play": {
        "Outputs": "--output --fps --report --json",
        "The robot": "--robot --driver --speed --retime --no-mend --stiffness",
        "Learned primitives": "--library --size --mirror --goal --via --repeat",
        "Simulation": "--simulate --policy --practice --fresh",
        "Disturbances and balance, in simulation": _DISTURBANCES,
        "Real robots": _REAL_ROBOT,
    },
    "live": {
        "Input": f"--source --camera-delay {_VIDEO}",
        "Outputs": "--record --emit --no-view --json",
        "The robot": "--robot --driver --policy --no-learning",
        "Imitation": "--tolerance --mirror --performer --stretch",
        "Gestures": "--library --teach --repetitions",
        "Answering": "--respond --rules --take-turns --coach",
        "Disturbances and balance, in simulation": _DISTURBANCES,
        "Real robots": _REAL_ROBOT,
    },
}
UNGROUPED = "Other options"


class GroupedCommand(TyperCommand):
    """A command with an entry in `GROUPS`."""

    # Click's context and formatter come from a different module in each version of Typer.
    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments = []
        options = {}
        for parameter in self.get_params(ctx):
            if (record := parameter.get_help_record(ctx)) is None:
                continue
            if parameter.param_type_name == "argument":
                arguments.append(record)
            else:
                options[max(parameter.opts, key=len)] = record
        sections = {"Arguments": arguments}
        for title, flags in GROUPS[str(self.name)].items():
            sections[title] = [options.pop(flag) for flag in flags.split()]
        sections[UNGROUPED] = list(options.values())
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)
