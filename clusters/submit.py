"""Runs a study on the Ray cluster whose head is this machine, or resumes it if it has started.

    ray submit clusters/ssh.yaml clusters/submit.py -- STUDY.yaml [OPTIONS]

The study outlives the connection. Next to its directory DIR are DIR.log, DIR.pid while it runs, and
DIR.exit once it has ended. Options that are not listed here go to `skewtune run` or `resume`.
"""

# `ray submit` copies this file alone, so it imports nothing from beside it.
import argparse
import fcntl
import logging
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from skewtune.errors import InputError

EXIT_BAD_INPUT, EXIT_INTERRUPTED = 2, 130
NODE_TIMEOUT_SECONDS = 1800
# The study logs its progress every 30 seconds, but only when a task ends.
SILENCE_SECONDS = 60
SKEWTUNE_COMMAND = [sys.executable, "-P", "-m", "skewtune"]


@dataclass(frozen=True)
class Submission:
    study: Path
    directory: Path
    n_nodes: int
    options: list[str]

    def get_sibling_path(self, suffix: str) -> Path:
        """The file DIR.`suffix`. It is outside DIR, which must be empty for a new study."""
        return self.directory.with_name(f"{self.directory.name}.{suffix}")

    @property
    def has_started(self) -> bool:
        from skewtune.storage.directory import (
            StudyDirectory,  # Deferred, since it is slow to import.
        )

        return StudyDirectory(self.directory).has_spec()

    def build_command(self) -> list[str]:
        arguments = ["run", str(self.study), "--out"] if not self.has_started else ["resume"]
        arguments += [str(self.directory), "--address", "auto", *self.options]
        return [*SKEWTUNE_COMMAND, *arguments]


def parse_arguments(arguments: list[str]) -> tuple[Submission, argparse.Namespace]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("study", type=Path, metavar="STUDY.yaml", help="its path on the head")
    parser.add_argument("--out", type=Path, metavar="DIR", help="(default: ~/studies/STUDY)")
    parser.add_argument("--nodes", type=int, default=1, metavar="N", help="wait for N to join")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--detach", action="store_true", help="return at once")
    mode.add_argument("--foreground", action="store_true", help="under a job scheduler")
    parsed, options = parser.parse_known_args(arguments)
    directory = (parsed.out or Path("~/studies", parsed.study.stem)).expanduser().resolve()
    submission = Submission(parsed.study.expanduser(), directory, parsed.nodes, options)
    if not (submission.study.is_file() or submission.has_started):
        parser.error(f"there is no {submission.study} on the head; `ray rsync-up` copies it there")
    return submission, parsed


def main() -> int:
    submission, parsed = parse_arguments(sys.argv[1:])
    if parsed.foreground:
        prepare_study(submission)
        os.execv(sys.executable, submission.build_command())

    submission.directory.parent.mkdir(parents=True, exist_ok=True)
    with submission.get_sibling_path("log").open("a+", errors="replace") as log:
        if try_lock(log):
            submission.get_sibling_path("exit").unlink(missing_ok=True)
            start_detached(submission, log)
        else:
            print_notice(
                f"The study in {submission.directory} is running already; it keeps its options."
            )
            print_notice(describe_wait(submission))
        position = log.tell()
    print_notice(f"Its log is {submission.get_sibling_path('log')}.")
    return 0 if parsed.detach else follow_log(submission, position)


def try_lock(log: TextIO) -> bool:
    """Try to take the log's lock, which is held while a study writes to the log."""
    try:
        fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def start_detached(submission: Submission, log: TextIO) -> None:
    """Fork a daemon that runs the study and records its exit status."""
    read_descriptor, write_descriptor = os.pipe()
    if os.fork():
        os.close(write_descriptor)
        os.read(read_descriptor, 1)  # Exiting before its `setsid` would send it SIGHUP.
        return
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open(log.name, os.O_WRONLY | os.O_APPEND), 1)  # without the lock
        os.dup2(1, 2)
        arguments = [str(submission.study), "--out", str(submission.directory), "--foreground"]
        arguments += ["--nodes", str(submission.n_nodes), *submission.options]
        study = subprocess.Popen([sys.executable, __file__, *arguments])
        submission.get_sibling_path("pid").write_text(f"{study.pid}\n")
        os.close(write_descriptor)
        status = study.wait()
        submission.get_sibling_path("pid").unlink()
        submission.get_sibling_path("exit").write_text(
            f"{status if status >= 0 else 128 - status}\n"
        )
    except OSError as error:
        print_notice(f"submit.py: {error}")
    finally:
        os._exit(0)


def follow_log(submission: Submission, position: int) -> int:
    """Print the log until the study ends, and return its exit status."""
    with submission.get_sibling_path("log").open(errors="replace") as log:
        log.seek(position)
        has_ended, silent_since = False, time.monotonic()
        while not has_ended:
            time.sleep(0.2)
            has_ended = try_lock(log)
            print(text := log.read(), end="", flush=True)
            if text:
                silent_since = time.monotonic()
            elif time.monotonic() - silent_since > SILENCE_SECONDS:
                silent_since = time.monotonic()
                print_notice(describe_wait(submission))
        exit_file = submission.get_sibling_path("exit")
        status = exit_file.read_text().strip() if exit_file.exists() else ""
    print_notice(f"The study ended with status {status or 'unknown'}.")
    return int(status or 1)


def describe_wait(submission: Submission) -> str:
    """Repeat the last entry of the log, which names the study's current step."""
    lines = submission.get_sibling_path("log").read_text(errors="replace").splitlines()
    last_entry = next((line for line in reversed(lines) if line[:1].strip()), "none")
    return f"Waiting for the study to end. Its last log entry: {last_entry}"


def prepare_study(submission: Submission) -> None:
    if submission.n_nodes > 1:
        wait_for_nodes(submission.n_nodes)
    if submission.has_started:
        print_notice(
            f"Resuming {submission.directory}; changes to {submission.study} are not read."
        )
    print_notice("Reading the datasets, and starting the workers.")


def wait_for_nodes(n_nodes: int) -> None:
    """A study fails if it requests a GPU or cores that no node has yet."""
    import ray

    print_notice(f"Waiting for {n_nodes} nodes.")
    deadline, reported = time.monotonic() + NODE_TIMEOUT_SECONDS, None
    with ray.init(address="auto", logging_level=logging.ERROR, log_to_driver=False):
        while True:
            addresses = sorted(node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"])
            joined = f"{len(addresses)} of {n_nodes} nodes have joined"
            if len(addresses) >= n_nodes:
                return
            if (seconds_left := deadline - time.monotonic()) < 0:
                print_notice(f"submit.py: only {joined}")
                sys.exit(EXIT_BAD_INPUT)
            if addresses != reported:
                reported = addresses
                print_notice(
                    f"{joined} ({', '.join(addresses)}); waiting up to "
                    f"{seconds_left / 60:.0f} minutes for the rest."
                )
            time.sleep(1)


def print_notice(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except InputError as error:
        print_notice(f"submit.py: {error}")
        sys.exit(EXIT_BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
