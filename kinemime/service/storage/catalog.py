"""From the ids that clients use to the files behind them."""

from dataclasses import dataclass
from pathlib import Path

from kinemime.common.worker_pool import WorkerPool
from kinemime.robots.makers import NAMED_ROBOTS
from kinemime.service.client_errors import NotFoundError
from kinemime.service.request_models import ImitationOptions
from kinemime.service.storage.library_versions import Libraries
from kinemime.service.storage.store import Store

OWN_ROBOT = "server"  # the id of a robot that the server was given as a file


@dataclass(frozen=True)
class Catalog:
    store: Store
    workers: WorkerPool
    libraries: Libraries
    own_robot: str  # a robot's name, or a path

    @property
    def own_robot_id(self) -> str:
        return self.own_robot if self.own_robot in NAMED_ROBOTS else OWN_ROBOT

    def robot(self, id: str | None) -> str:
        """What `Robot.load` takes."""
        if id is None or id == self.own_robot_id:
            return self.own_robot
        return id if id in NAMED_ROBOTS else str(self.store.get("robot", id).files["robot"])

    def calibrations(self, options: ImitationOptions) -> dict[str, Path]:
        """By the names that `Settings` has for them."""
        files = {}
        for role, kind in (("cameras", "camera"), ("performer", "performer"), ("stiffness", "stiffness")):
            if (id := getattr(options, role, None)) is not None:
                if (calibration := self.store.get("calibration", id)).metadata["kind"] != kind:
                    raise NotFoundError(f"{calibration.name} is not a {kind}'s calibration. Choose one that is.")
                files[role] = calibration.files["calibration"]
        return files
