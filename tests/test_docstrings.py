"""Every public class and function has a docstring with an example, and the examples run."""

import doctest
import inspect

import keras
import numpy as np
import pytest

import cyclekeras as ck

PUBLIC = {
    f"{package}.{name}": member
    for package in ck.__all__
    for name in getattr(ck, package).__all__
    if inspect.isfunction(inspect.unwrap(member := getattr(getattr(ck, package), name)))
    or inspect.isclass(member)
}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"ck": ck, "keras": keras, "np": np, "ops": keras.ops}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, None)
    assert any(step.want for step in example.examples), "no example that shows a result"
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    assert runner.run(example).failed == 0, capsys.readouterr().out
