"""The examples in the README, the manual and the docstrings all run."""

import doctest
import importlib
import re
import shlex

import pytest

from bayeszoo.zoo.registry import model_class, model_names
from support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def page_id(page):
    return str(page.relative_to(ROOT))


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("examples")[0] == 0  # as the manual tells its reader to
    namespace = {"__name__": "example"}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M):
        if language == "python":
            exec(compile(code, page_id(page), "exec"), namespace)
        for line in code.replace("\\\n", " ").splitlines():
            if language == "sh" and line.startswith("bayeszoo "):
                status, _, err = cli(*shlex.split(line, comments=True)[1:])
                assert status == 0, f"{line}\n{err}"


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], path


@pytest.mark.parametrize("name", model_names())
def test_docstring_examples(name):
    module = importlib.import_module(model_class(name).__module__)
    results = doctest.testmod(module)
    assert results.attempted > 0
    assert results.failed == 0
