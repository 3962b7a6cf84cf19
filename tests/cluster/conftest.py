import os
import shutil
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))

from hosts import SYSTEM_PATH


@pytest.fixture(autouse=True, scope="module")
def _requirements(request):
    """A cluster test that was asked for and cannot run fails, since a skip would pass for green."""
    if request.node.get_closest_marker("cluster"):
        tools = ["unshare", "nsenter", "ip", "sshd", "ssh", "rsync"]
        missing = [tool for tool in tools if not shutil.which(tool, path=SYSTEM_PATH)]
        assert not missing, "install openssh-server, openssh-client, rsync and iproute2"
        assert os.geteuid() == 0, "making namespaces needs root"
