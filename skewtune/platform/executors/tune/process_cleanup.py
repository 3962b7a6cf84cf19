"""A script that kills an embedded Ray's remaining processes, however its driver exited.

After a `kill -9` of the driver, Ray's agents would otherwise keep running for a minute.

    process_cleanup.py HOME DRIVER_PID
"""

import os
import select
import shutil
import sys
from contextlib import suppress
from typing import Any

POLL_SECONDS = 0.5


def main(home: str, driver_pid: str) -> None:
    # EOF on stdin is not sufficient: a fork of the driver may keep the pipe open.
    while os.getppid() == int(driver_pid):
        readable, _, _ = select.select([sys.stdin], [], [], POLL_SECONDS)
        if readable:
            break
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if belongs_to_ray(process, home):
                process.kill()
    shutil.rmtree(home, ignore_errors=True)


def belongs_to_ray(process: Any, home: str) -> bool:
    """`home` is unique to this Ray, but other processes started at the same time inherit it."""
    command, session = " ".join(process.cmdline()), "/ray/session_"
    if command.startswith("ray::"):
        # Setting the process title may have overwritten the environment, so check the open files.
        session_path = os.path.realpath(home) + session
        return any(file.path.startswith(session_path) for file in process.open_files())
    return home + session in command and process.environ().get("HOME") == home


if __name__ == "__main__":
    main(*sys.argv[1:])
