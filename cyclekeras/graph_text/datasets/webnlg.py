"""The WebNLG 2017 challenge (Gardent et al. 2017, CC BY-NC-SA 4.0)."""

import zipfile
from collections.abc import Sequence

import numpy as np

from cyclekeras.datasets.download import download
from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import Entry, Graph, Text
from cyclekeras.graph_text.files.webnlg_xml import parse_webnlg

UNSEEN_CATEGORIES = {"Artist", "Athlete", "CelestialBody", "MeanOfTransportation", "Politician"}

_URL = (
    "https://gitlab.com/shimorina/webnlg-dataset/-/archive/master/"
    "webnlg-dataset-master.zip?path=webnlg_challenge_2017"
)
_MEMBERS = {"train": "/train/", "dev": "/dev/", "test": "/testdata_with_lex.xml"}


def load_webnlg(split: str) -> list[Entry]:
    """The entries of WebNLG 2017's "train", "dev" or "test" split, in the corpus's order.

    The first call downloads the corpus (Gardent et al. 2017, CC BY-NC-SA 4.0). It is the data of
    section 8 of the supplement to Guo et al. (2021, arXiv:2012.07412).

    Example:
        >>> entries = ck.data.load_webnlg("dev")  # doctest: +SKIP
        >>> len(entries)  # doctest: +SKIP
        872
        >>> ck.data.load_webnlg("validation")
        Traceback (most recent call last):
        cyclekeras.errors.InputError: WebNLG has no split 'validation'; choose from train, dev, test
    """
    if split not in _MEMBERS:
        raise InputError(f"WebNLG has no split {split!r}; choose from {', '.join(_MEMBERS)}")
    path = download("webnlg", "webnlg_challenge_2017.zip", _URL)
    try:
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if _MEMBERS[split] in n and n.endswith(".xml")]
            files = {name: archive.read(name).decode("utf-8-sig") for name in sorted(names)}
    except zipfile.BadZipFile as error:
        raise InputError(
            f"a damaged archive ({error}); delete it to fetch it again", path
        ) from None
    if not files:
        raise InputError(f"holds no {split} files of WebNLG 2017", path)
    return [entry for name, xml in files.items() for entry in parse_webnlg(xml, path / name)]


def unpair(
    entries: Sequence[Entry], halves: bool = False, seed: int = 0
) -> tuple[list[Text], list[Graph]]:
    """Turns a parallel corpus into texts and graphs, shuffled apart.

    These are the non-parallel data sets of section 8.1 of the supplement to Guo et al. (2021,
    arXiv:2012.07412).

    Args:
        halves: The 50%:50% split, with texts from one half of the entries and graphs from the
            other. Otherwise 100%:100%, all of both.

    Example:
        Each of these ten entries has two texts:

        >>> texts, graphs = ck.data.unpair(ck.data.toy_corpus(10), halves=True)
        >>> len(texts), len(graphs)
        (10, 5)
    """
    rng = np.random.default_rng(seed)
    shuffled = [entries[i] for i in rng.permutation(len(entries))]
    middle = len(shuffled) // 2
    with_texts, with_graphs = (shuffled[:middle], shuffled[middle:]) if halves else (shuffled,) * 2
    texts = [text for entry in with_texts for text in entry.texts]
    return [texts[i] for i in rng.permutation(len(texts))], [entry.graph for entry in with_graphs]
