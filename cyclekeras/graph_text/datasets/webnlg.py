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
    """The entries of `train`, `dev` or `test`, in the corpus's order."""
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
    """Texts and graphs, shuffled apart.

    Args:
        halves: The 50%:50% split, with texts from one half of the entries and graphs from the
            other. Otherwise 100%:100%, all of both.
    """
    rng = np.random.default_rng(seed)
    shuffled = [entries[i] for i in rng.permutation(len(entries))]
    middle = len(shuffled) // 2
    with_texts, with_graphs = (shuffled[:middle], shuffled[middle:]) if halves else (shuffled,) * 2
    texts = [text for entry in with_texts for text in entry.texts]
    return [texts[i] for i in rng.permutation(len(texts))], [entry.graph for entry in with_graphs]
