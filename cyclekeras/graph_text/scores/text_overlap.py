"""Scores of texts against references, each computed by the library that defines its variant.

All read lower-case text, split at each non-word character as is usual on WebNLG.
"""

import re
import types
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from sacrebleu.metrics import BLEU, CHRF

from cyclekeras.extras import require

type References = Sequence[Sequence[str]]

_BLEU_REFERENCES = 3


def bleu(outputs: Sequence[str], references: References) -> float:
    """Corpus BLEU-4 as Ribeiro et al. (2021) score WebNLG: unsmoothed, on three references.

    It is 100 * min(1, exp(1 - r / c)) * (p1 p2 p3 p4) ** (1 / 4), for the n-gram precisions p, the
    outputs' length c and the nearest references' length r.

    `challenge_bleu` is another name for it. The 2017 challenge's own scorer first turns the texts
    into ASCII, and so gives 56.57 to outputs that get 56.34 here.

    >>> round(ck.metrics.bleu(["Ann was born in Rome."], [["Ann was born in Oslo."]]), 1)
    53.7
    """
    scorer = BLEU(tokenize="none", smooth_method="none", force=True)
    return _corpus_score(scorer, outputs, [texts[:_BLEU_REFERENCES] for texts in references])


def chrf_plus_plus(outputs: Sequence[str], references: References) -> float:
    """sacreBLEU's chrF++ of the corpus: character 6-grams, word 2-grams, beta 2.

    It is 100 * 5 P R / (4 P + R), for the mean precision P and recall R of those n-grams.

    >>> round(ck.metrics.chrf_plus_plus(["a b c"], [["a b"]]), 1)
    87.5
    """
    return _corpus_score(CHRF(word_order=2), outputs, references)


def meteor(outputs: Sequence[str], references: References) -> float:
    """NLTK's METEOR, times 100, with exact and Porter-stem matches but no synonyms.

    It is the mean over the texts, and not on the scale of METEOR 1.5. Needs the extra `metrics`.
    A text gets P R / (0.9 P + 0.1 R) * (1 - 0.5 * (runs / matches) ** 3).

    >>> round(ck.metrics.meteor(["cats sat down"], [["cat sat down"]]), 1)
    98.1
    """
    score = require("nltk.translate.meteor_score", "metrics").meteor_score
    no_synonyms = types.SimpleNamespace(synsets=lambda word: ())
    return 100 * fmean(
        score([*map(words, texts)], words(output), wordnet=no_synonyms)
        for output, texts in zip(outputs, references, strict=True)
    )


def rouge_l(outputs: Sequence[str], references: References) -> float:
    """COCO's ROUGE-L, times 100: the F-measure with beta 1.2. Needs the extra `metrics`.

    A text gets 2.44 P R / (R + 1.44 P), for the precision and recall of the longest common
    subsequence.

    >>> ck.metrics.rouge_l(["a b c d"], [["a x c d"]])
    75.0
    """
    scorer = require("pycocoevalcap.rouge.rouge", "metrics").Rouge()
    return 100 * _coco_score(scorer, outputs, references)


def cider(outputs: Sequence[str], references: References) -> float:
    """COCO's CIDEr-D, from 0 to 10, weighted by these references. Needs the extra `metrics`.

    It is 10 times the mean cosine of the TF-IDF vectors of 1- to 4-grams, with counts clipped and
    a penalty on the difference in length.

    >>> round(ck.metrics.cider(["a b c d", "x"], [["a b c d"], ["e f"]]), 1)
    5.0
    """
    scorer = require("pycocoevalcap.cider.cider", "metrics").Cider()
    # It fails where no reference holds a word.
    worded = any(words(text) for texts in references for text in texts)
    return _coco_score(scorer, outputs, references) if worded else 0.0


def words(text: str) -> list[str]:
    """Lower-case words, and each other character but spaces."""
    return re.sub(r"(\W)", r" \1 ", text.lower()).split()


def _spaced(text: str) -> str:
    return " ".join(words(text))


def _corpus_score(scorer: Any, outputs: Sequence[str], references: References) -> float:
    if len(outputs) != len(references):
        raise ValueError(f"{len(outputs)} outputs, but {len(references)} lists of references.")
    columns = [
        [_spaced(texts[i]) if i < len(texts) else None for texts in references]
        for i in range(max(map(len, references)))
    ]
    return scorer.corpus_score([*map(_spaced, outputs)], columns).score


def _coco_score(scorer: Any, outputs: Sequence[str], references: References) -> float:
    rows = list(enumerate(zip(outputs, references, strict=True)))
    wanted = {row: [*map(_spaced, texts)] for row, (_, texts) in rows}
    return float(scorer.compute_score(wanted, {row: [_spaced(text)] for row, (text, _) in rows})[0])
