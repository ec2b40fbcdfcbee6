"""Run the code blocks of a page of the manual, in order, in the current folder.

    python test/manual.py docs/tutorial.md

`docs/architecture.md` lists the marks that a page may use.
"""

import contextlib
import doctest
import io
import os
import re
import subprocess
import sys
import traceback
import types
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
"""So that `python` and `ruda` are this environment's."""

_PARTS = re.compile(
    r"""^(?P<indent>\ *)```(?P<info>[^\n]*)\n(?P<shown>.*?)^(?P=indent)```$
    | ^<!--\ (?P<hidden_info>(?:python|rust|sh)\b[^\n]*)\n(?P<hidden>.*?)^-->$
    | ^<!--\ (?P<mark>not\ run|needs|part\ of)\b(?P<words>[^\n]*?)\ -->$""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)


class Mismatch(Exception):
    """The page is wrong."""


@dataclass
class Block:
    line: int
    language: str
    text: str
    options: dict[str, str]
    """`file=` names the file that it is run from, and `save=` one that is only written, for a later block to use."""
    marks: list[tuple[str, str]] = field(default_factory=list)
    output: str = ""

    def marked(self, kind):
        return [words for mark, words in self.marks if mark == kind]

    @property
    def excuses(self):
        """Each is the words of the lines that are not run, or "" for all of them, and the reason."""
        found = [re.fullmatch(r"(?:`(.+?)`)?: (\S.*)", words) for words in self.marked("not run")]
        if not all(found):
            raise Mismatch(f"line {self.line}: write <!-- not run: REASON --> or <!-- not run `WORDS`: REASON -->")
        return [(one[1] or "", one[2]) for one in found]


def blocks_of(text):
    blocks, marks = [], []
    for part in _PARTS.finditer(text):
        if part["mark"]:
            marks.append((part["mark"], part["words"].strip()))
            continue
        language, *options = (part["info"] or part["hidden_info"] or "unlabelled").split()
        body = re.sub(f"(?m)^{part['indent']}", "", part["shown"]) if part["hidden"] is None else part["hidden"]
        if language == "output" and blocks and not blocks[-1].output:
            blocks[-1].output = body
            continue
        line = text.count("\n", 0, part.start()) + 1
        blocks.append(Block(line, language, body, dict(option.split("=") for option in options), marks))
        marks = []
    return blocks


def prose_of(text):
    return _PARTS.sub("", text)


def _python(block, text, module):
    """What it prints, and then the error that stops it, if the page shows one."""
    path = Path(block.options.get("file", f"line_{block.line}.py")).resolve()
    path.write_text(text)
    module.__file__ = str(path)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(compile(text, path, "exec"), vars(module))
        except Exception as error:
            if f"{type(error).__name__}: " not in block.output:
                raise Mismatch(traceback.format_exc()) from None
            print(f"{type(error).__name__}: {error}")
    return printed.getvalue()


def _shell(block, text):
    """A command may fail only where the page shows what it says."""
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(["bash", "-ec", text], env=os.environ | {"PATH": PATH}, check=False, **merged)
    if done.returncode and not block.output:
        raise Mismatch(f"exit status {done.returncode}\n{done.stdout}")
    return done.stdout


def run(block, later, module):
    text = block.text
    for words, _ in block.excuses:
        if words not in text:
            raise Mismatch(f"no line has the words {words!r}")
        text = "".join(line for line in text.splitlines(keepends=True) if words not in line)
    if not text:
        return
    if wholes := block.marked("part of"):
        if text not in (ROOT / wholes[0]).read_text():
            raise Mismatch(f"{wholes[0]} does not have this text")
    elif name := block.options.get("save"):
        if not any(Path(name).parts[0] in other.text for other in later):
            raise Mismatch(f"no later block uses {name}")
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    elif block.language in ("python", "sh"):
        got = _python(block, text, module) if block.language == "python" else _shell(block, text)
        if block.output and not doctest.OutputChecker().check_output(block.output, got, doctest.ELLIPSIS):
            raise Mismatch(f"the page shows\n{block.output}but the output is\n{got}")
    else:
        raise Mismatch(f"nothing runs this {block.language} block. Label it, or say why not: <!-- not run: REASON -->")


def main(page, count=None):
    """The page's Python blocks share one module, as a notebook's cells do."""
    module = sys.modules["page"] = types.ModuleType("page")
    sys.path[0] = os.getcwd()
    blocks = blocks_of(Path(page).read_text())
    for at, block in enumerate(blocks[: count and int(count)]):
        try:
            run(block, blocks[at + 1 :], module)
        except Mismatch as error:
            sys.exit(f"{page}:{block.line}: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
