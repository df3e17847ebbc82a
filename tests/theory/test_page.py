import doctest
from pathlib import Path


def test_the_examples_in_the_manual_give_what_it_shows():
    page = (Path(__file__).parents[2] / "docs" / "theory.md").read_text(encoding="utf-8")
    # cycle_cvae/test_affine.py runs the rest of the page, and tests the model that it trains.
    text, _ = page.split("## The affine CycleCVAE")
    examples = doctest.DocTestParser().get_doctest(text, {}, "theory.md", None, None)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(
        examples
    )
    assert attempted > 30
    assert not failed
