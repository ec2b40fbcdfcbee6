"""`tools/fuzz.py` counts each way in which a program can end, and goes on after it."""

import re
import subprocess
import sys
from pathlib import Path

SCRIPT = f"""
import os, sys, time
sys.path.insert(0, {str(Path(__file__).parents[2] / "tools")!r})
import fuzz, ruda

def check(seed, folder):
    assert seed != 1, "a wrong answer"
    if seed == 2:
        os._exit(7)
    if seed == 3:
        raise ruda.UnsupportedError("a tile does not fit")
    time.sleep(600 * (seed == 5))

fuzz.GENERATORS["odd"] = "odd"
if __name__ == "__main__":
    sys.exit(fuzz.main())
"""


def fuzz(folder, *arguments):
    (script := folder / "odd.py").write_text(SCRIPT)
    ended = subprocess.run([sys.executable, script, "odd", *arguments], capture_output=True, text=True, timeout=120)
    assert ended.returncode == 1, ended.stderr
    return ended.stdout


def test_wrong_answers_and_crashes_name_their_seeds(tmp_path):
    text = fuzz(tmp_path, "0:5")
    assert re.search(r"^odd +cpu +2 +1 +2 ", text, re.MULTILINE)
    assert re.findall(r"^failed: tools/fuzz.py odd (\d)", text, re.MULTILINE) == ["1", "2"]
    assert "a wrong answer" in text and "status 7" in text


def test_a_hang_is_a_failure(tmp_path):
    assert "did not end in time" in fuzz(tmp_path, "5", "--patience", "0.5")
