"""Python files as people save them behave like clean ones, and the commands name those that Python cannot read."""

import os
import re
import runpy
import subprocess
import sys
import unicodedata

import numpy as np
import pytest

import ruda
from ruda.driver import commands, compiler

SOURCE = '''#
import ruda

twice, größe = (lambda x: x * 2), (lambda x: x * 3)  # café

@ruda.kernel
def fill(out):
    i = ruda.position()
    print("""é
""", end="")
    out[i + 1] = twice(i) + größe(i)  # é
'''
WAYS = {
    "CRLF and a BOM": SOURCE.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": SOURCE.replace("\n", "\r").encode(),
    "tabs and no last newline": SOURCE.replace("    ", "\t").rstrip().encode(),
    "what else may end a line": SOURCE.replace("\n\n", "\n\f\n").replace("café", "\u2028\x85\x1c\v").encode(),
    "a cookie": SOURCE.replace("#", "# coding: latin-1", 1).encode("latin-1"),
    "decomposed names": SOURCE.replace("größe(", unicodedata.normalize("NFD", "größe(")).encode(),
}
ODD = unicodedata.normalize("NFD", "é 'a' \"b\" %s: ") + os.fsdecode(b"\xe9")


@pytest.mark.parametrize("way", WAYS)
def test_results_lines_and_cache_hits(way, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RUDA_DEVICE", "cpu")
    monkeypatch.setenv("RUDA_CACHE_DIR", str(tmp_path / ODD))
    (file := tmp_path / f"{ODD}.py").write_bytes(WAYS[way])
    for _ in range(2):
        with pytest.raises(ruda.BoundsError) as raised:
            runpy.run_path(str(file))["fill"].over(3)(out := np.zeros(3, np.int32))
        assert f"{file}:11   out[i + 1] = twice(i) + gr" in str(raised.value) and "# é\n" in str(raised.value)
        assert out.tolist() == [0, 0, 5] and capsys.readouterr().out == "é\n" * 3
        monkeypatch.setattr(compiler, "prove", None)


def test_the_c_locale(tmp_path):
    (tmp_path / "é.py").write_bytes(WAYS["a cookie"].replace(b"print", b"len").replace(b', end=""', b""))
    (tmp_path / "s.py").write_text(
        "import runpy, sys, numpy\nrunpy.run_path(sys.argv[1])['fill'].over(1)(numpy.zeros(1))"
    )
    environment = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    command = [sys.executable, "-m", "ruda", "sanitize", "s.py", "é.py"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 1 and b".py:11   out[i + 1] = twice(i) + gr\\xf6\\xdfe(i)" in done.stdout


UNREADABLE = {
    "UTF-16": (SOURCE.encode("utf-16"), "null bytes"),
    "Latin-1": (SOURCE.encode("latin-1"), r'k\.py(:|", line )4\b'),
    "cut short": (SOURCE.encode()[:-50], r'k\.py(:|", line )9\b'),
    "deep": (b"x = " + b"-" * 100_000 + b"1", "nested too deeply"),
    "long": (b"x = 1" + b" + 1" * 20_000, "nested too deeply"),
}


@pytest.mark.parametrize("command", ["check", "compile", "sanitize"])
@pytest.mark.parametrize("name", UNREADABLE)
def test_a_file_that_python_cannot_read(name, command, tmp_path, capsys):
    (file := tmp_path / "k.py").write_bytes(UNREADABLE[name][0])
    assert commands.main([command, f"{file}{':fill' * (command == 'compile')}"]) == 1
    text = capsys.readouterr().err
    assert str(file) in text and re.search(UNREADABLE[name][1], text) and "Traceback" not in text
