import doctest
from pathlib import Path


def test_the_examples_in_the_manual_give_what_it_shows():
    page = Path(__file__).parents[2] / "docs" / "theory.md"
    failed, attempted = doctest.testfile(
        str(page), module_relative=False, optionflags=doctest.NORMALIZE_WHITESPACE, encoding="utf-8"
    )
    assert attempted > 30
    assert not failed
