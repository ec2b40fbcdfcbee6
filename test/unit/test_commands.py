"""`ruda check` and `ruda sanitize`, each run as a process on a script of its own."""

import os
import subprocess
import sys
import textwrap

import pytest

from ruda.driver import commands
from ruda.driver.commands import sanitize

KERNELS = """\
import sys
import numpy as np
import ruda

@ruda.kernel
def reverse(x, out):
    s, t = ruda.shared(64, ruda.f32), ruda.thread_idx.x
    s[t] = x[t]
    out[t] = s[63 - t]

@ruda.kernel
def gather(x, picks, out):
    assert picks.shape == out.shape
    t = ruda.thread_idx.x
    out[t] = x[picks[t]]

@ruda.kernel
def scatter(x, picks, out):
    i = ruda.position()
    with ruda.unsafe():
        out[picks[i]] = x[i]

x, picks, out = np.arange(64, dtype=np.float32), np.arange(64)[::-1].copy(), np.zeros(64, np.float32)
"""


@pytest.fixture
def ruda_command(tmp_path):
    """Writes `s.py`, which is the kernels and then `body`, and gives the command's status and all that it printed."""

    def run(*words, body="", **variables):
        (tmp_path / "s.py").write_text(KERNELS + textwrap.dedent(body))
        command, environment = [sys.executable, "-P", "-m", "ruda", *words], os.environ | variables
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        return done.returncode, done.stdout

    return run


TILES = """
    from ruda import tile

    @ruda.kernel
    def stamp(other, out, waived: ruda.Const):
        if waived:
            with ruda.unsafe():
                tile.store(other, (0,), out.load())
        else:
            tile.store(other, (0,), out.load())

    stamp(x, ruda.partition(out, 64), False)
    stamp.tuned(warps=2)(x, ruda.partition(out, 16), True)
"""


def test_check_sees_tile_launches(ruda_command):
    status, output = ruda_command("check", "s.py", body=TILES)
    assert status == 0 and "proved but for its unsafe accesses (2 launches)" in output
    assert "added by the proof: pieces[0] == 1" in output


def test_sanitize_sees_tile_launches(ruda_command):
    status, output = ruda_command("sanitize", "s.py", body=TILES)
    assert status == 1 and "RaceError" in output and "2 launches on sim, 1 finding." in output


def test_check_reports_verdict_contract_and_checks(ruda_command):
    body = """
        client = ruda.ComputeClient("cuda:99")
        gather[1, 64](x, picks, out)
        assert (out == x[::-1]).all()
        scatter.over(int(out[0]) + 1)(*map(client.array, (x, picks, out)))
    """
    assert ruda_command("check", "--run", "s.py", body=body) == (
        0,
        textwrap.dedent("""\
            gather at s.py:11: proved (1 launch)
              contract:
                s.py:13   assert picks.shape == out.shape
                added by the proof: grid_dim.x == 1
              checks that remain:
                s.py:15   out[t] = x[picks[t]]   bounds

            scatter at s.py:17: proved but for its unsafe accesses (1 launch)
              contract: none
              checks that remain:
                s.py:21   out[picks[i]] = x[i]   bounds
              unsafe:
                s.py:21   out[picks[i]] = x[i]

            reverse at s.py:5: not checked (never launched)

            2 kernels launched, 0 refused.
        """),
    )


def test_check_goes_on_past_a_refusal_and_the_asserts_on_its_results(ruda_command):
    body = """
        def pick(i):
            assert i >= 0
            return picks_table[i]

        @ruda.kernel
        def last(out):
            out[ruda.position()] = pick(ruda.position())

        def main():
            reverse[1, 64](x, out)
            assert (out == x[::-1]).all()
            np.testing.assert_array_equal(out, x[::-1])
            for count in (1, 1, 1, 2):
                gather[count, 64](x, picks, out)
            last.over(64)(out)

        picks_table = picks.copy()
        picks_table.flags.writeable = False
        main()
    """
    status, text = ruda_command("check", "--run", "s.py", body=body)
    assert status == 1 and "Traceback" not in text
    assert "reverse at s.py:5: refused (1 launch)\n  RaceError" in text and "s.py:8" in text and "s.py:9" in text
    assert "gather at s.py:11: refused (1 of 4 launches)" in text
    assert "last at s.py:29: proved" in text and "3 kernels launched, 2 refused." in text


def test_check_leaves_every_launch_at_the_proof(ruda_command):
    body = """
        for _ in range(3):
            gather[1, 64](x, picks + 5, out)
        assert out.any()
        print("wrote", out.any())
    """
    status, text = ruda_command("check", "s.py", body=body)
    assert status == 0 and "wrote False" in text and "proved (3 launches)" in text


def test_check_says_when_a_script_may_be_missing_its_results(ruda_command):
    body = """
        for _ in range(10_001):
            gather[1, 64](x, picks, out)
        scatter.over(int(out[0]))(x, picks, out)
    """
    status, text = ruda_command("check", "s.py", body=body)
    assert status == 0 and text.count("gather has been launched 10,000 times") == 1
    assert "scatter at s.py:17: not checked (it ran no thread)" in text and text.endswith("give --run.\n")


@pytest.mark.parametrize(
    ("ending", "said"),
    [("assert not out.any()", "stopped with AssertionError"), ("sys.exit(4)", "exited with status 4")],
)
def test_a_script_that_fails_is_not_held_against_its_kernels(ruda_command, ending, said):
    status, text = ruda_command("check", "--run", "s.py", body=f"gather[1, 64](x, picks, out)\n{ending}")
    assert status == 1 and "1 kernel launched, 0 refused." in text and f"s.py {said}." in text
    assert "script.py" not in text


def test_a_script_runs_as_under_python(ruda_command, tmp_path):
    (folder := tmp_path / "my café").mkdir()
    (folder / "sibling.py").write_text(KERNELS)
    source = """\
        import os, sys
        from sibling import *

        @ruda.kernel
        def fill(out):
            out[ruda.position()] = 1  # café

        if __name__ == "__main__":
            os.chdir("/")
            fill.over(64)(out)
            print(sys.argv[1:], sys.modules["__main__"].fill is fill)
            sys.exit()
    """
    (folder / "a b.py").write_text(textwrap.dedent(source), encoding="utf-8-sig", newline="\r\n")
    status, text = ruda_command("check", "my café/a b.py", "--run", "--", "-h")
    assert status == 0 and "['--run', '--', '-h'] True" in text and "fill at my café/a b.py:4: proved" in text


@pytest.mark.parametrize("command", ["check", "sanitize"])
def test_a_script_with_no_launch_gets_one_line(ruda_command, command):
    assert ruda_command(command, "s.py") == (0, "s.py launched no kernel.\n")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("check none.py", "cannot read none.py: No such file"),
        ("check .", "cannot read .: Is a directory"),
        ("check bad.py", "bad.py:2: SyntaxError"),
        ("sanitize bad.py", "bad.py:2: SyntaxError"),
        ("check binary.py", "binary.py"),
        ("sanitize --device cuda fine.py", "compute-sanitizer is neither under CUDA_PATH nor on PATH"),
        ("sanitize --device cpu fine.py", "no sanitizer for the device 'cpu'"),
        ("sanitize --device sim --tool memcheck fine.py", "Give --device cuda"),
    ],
)
def test_a_mistake_gets_one_line(words, said, tmp_path, monkeypatch, capsys):
    for name, source in {"bad": b"\ndef (", "binary": b"\xff\0", "fine": b""}.items():
        (tmp_path / f"{name}.py").write_bytes(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_PATH", raising=False)
    assert commands.main(words.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line


def test_sanitize_passes_a_clean_script(ruda_command):
    body = "scatter.over(64)(x, picks, out)\nassert (out == x[::-1]).all()"
    assert ruda_command("sanitize", "s.py", body=body, RUDA_DEVICE="cpu") == (0, "1 launch on sim, 0 findings.\n")


def test_sanitize_lists_each_finding_once_whatever_device_the_script_names(ruda_command):
    body = """
        client = ruda.ComputeClient("cpu")
        for _ in range(2):
            scatter.over(64)(*map(client.array, (x, picks // 2, out)))
        try:
            gather[1, 64](x, picks + 1, out)
        except ruda.BoundsError:
            pass
        gather[1, 64](client.empty(64, ruda.f32), client.array(picks), client.array(out))
    """
    status, text = ruda_command("sanitize", "s.py", body=body, RUDA_DEVICE="")
    assert status == 1 and text.endswith("4 launches on sim, 3 findings.\n")
    race, bounds, uninitialised, _ = text.split("\n\n")
    assert race.startswith("RaceError") and "s.py:21" in race and "In scatter, launched at s.py:27." in race
    assert bounds.startswith("BoundsError") and "s.py:15" in bounds and "s.py:15" in uninitialised


STAND_IN = """\
#!/bin/sh
"exec" "{python}" "$0" "$@"
import subprocess, sys
words = sys.argv[1:]
tool, log = (words[words.index(option) + 1] for option in ("--tool", "--log-file"))
status = subprocess.call([word.replace("cuda:0", "cpu") for word in words[words.index(sys.executable) :]])
open(log, "w").write({logs!r}.get(tool, "========= ERROR SUMMARY: 0 errors"))
sys.exit(status)
"""

HAZARD = "========= Error: Race reported between Write access at ruda_reverse+0x90 in s.py:8\n========= \n"
HAZARDS = f"========= COMPUTE-SANITIZER\n{2 * HAZARD}========= RACECHECK SUMMARY: 2 hazards displayed (2 errors)\n"


@pytest.mark.parametrize(
    ("logs", "body", "status", "said"),
    [
        ({}, "gather[1, 64](x, picks, out)", 0, "memcheck: no findings.\nracecheck: no findings.\n"),
        (
            {"racecheck": HAZARDS},
            "gather[1, 64](x, picks, out)",
            1,
            "s.py:8\n    s[t] = x[t]\n\nracecheck: 1 finding.\n",
        ),
        ({"memcheck": ""}, "gather[1, 64](x, picks, out)", 1, "did not finish"),
        ({}, "gather[1, 64](x, picks + 1, out)", 1, "BoundsError"),
        ({}, "", 0, "launched no kernel"),
    ],
)
def test_compute_sanitizer_is_found_run_and_read(logs, body, status, said, tmp_path, monkeypatch, capfd):
    (tmp_path / "bin").mkdir()
    (program := tmp_path / "bin" / "compute-sanitizer").write_text(STAND_IN.format(python=sys.executable, logs=logs))
    program.chmod(0o755)
    (tmp_path / "s.py").write_text(KERNELS + body)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_PATH", str(tmp_path))
    monkeypatch.setenv("RUDA_DEVICE", "cuda:0")
    monkeypatch.setattr(sanitize.devices, "named", lambda name: None)
    assert commands.main(["sanitize", "--tool", "memcheck", "--tool", "racecheck", "s.py"]) == status
    assert capfd.readouterr().out.count(said) == 1
