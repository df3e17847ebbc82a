import inspect
import re
from pathlib import Path

import pytest

import cyclekeras

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize("page", [page for page in PAGES if "```python\n" in PAGES[page]])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)
    assert any("assert" in block for block in blocks)
    exec("\n".join(blocks), {"__name__": "example"})


def prose(text):
    return re.sub(r"```.*?```", "", text, flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page.read_text("utf-8")), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(PAGES[page])):
        target = (ROOT / page).parent / file if file else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("package", cyclekeras.__all__)
def test_the_api_reference_has_a_docstring_for_every_name(package):
    module = getattr(cyclekeras, package)
    members = {name: getattr(module, name) for name in module.__all__}
    undocumented = [
        name
        for name, member in members.items()
        if inspect.isfunction(member) or inspect.isclass(member)
        # Data classes and named tuples get their signature as a stand-in.
        if not member.__doc__ or member.__doc__.startswith(f"{name}(")
    ]
    assert undocumented == []
