"""SCL that logs what each node trains, and can block a study part of the way through."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path

from skewtune.models.members import Member
from skewtune.space import Config
from skewtune.trainables.capabilities import Training
from skewtune.trainables.scl import SCL


class GatedSCL(SCL):
    """While ~/member_limit exists, a node starts no batch after training that many members."""

    def start(self, members: Sequence[Member[Config]], device: str) -> Training:
        trained_log = Path.home() / "trained"
        trained_log.touch()
        while len(trained_log.read_text().splitlines()) >= _read_member_limit():
            (Path.home() / "blocked").write_text("blocked")
            time.sleep(0.1)
        with trained_log.open("a") as file:
            for member in members:
                rows = hashlib.sha256(member.data.x.tobytes()).hexdigest()[:12]
                print(rows, sorted(member.settings.items()), file=file)
        return super().start(members, device)


def _read_member_limit() -> float:
    try:
        return int((Path.home() / "member_limit").read_text())
    except FileNotFoundError:
        return float("inf")


scl = GatedSCL()
