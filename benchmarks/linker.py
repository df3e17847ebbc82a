"""Scores and times the entity linker on the enriched WebNLG corpus.

python benchmarks/linker.py $CYCLEKERAS_DATA/webnlg/enriched_v1.6_en.zip
"""

import json
import sys
import time

from cyclekeras.graph_text.scores.linking import linking_scores, read_enriched

for split in ("dev", "test"):
    marked = read_enriched(sys.argv[1], split)
    start = time.perf_counter()
    scores = linking_scores(marked)
    scores["texts_per_second"] = len(marked) / (time.perf_counter() - start)
    print(json.dumps({"split": split, **{name: round(x, 1) for name, x in scores.items()}}))
