import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory through /proc")
def test_fuzzed_files_are_read_or_refused(tmp_path):
    command = [sys.executable, Path(__file__).with_name("fuzzing.py"), tmp_path, "120"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    for name, outcomes in json.loads(done.stdout).items():
        assert min(outcomes["read"], outcomes["refused"]) > 1, name
