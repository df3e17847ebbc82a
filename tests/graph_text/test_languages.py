"""Graph and text training on generated corpora in other languages and scripts."""

import json
import random
import unicodedata

import pytest

import cyclekeras as ck
from cyclekeras.graph_text.corpus import Entry, Text, entities_of

# Syllables for names, what stands between sentences, and how each relation is said.
LANGUAGES = {
    "russian": (
        ["зо", "ёр", "май", "ку", "лен", "ди", "шой", "ва"],
        " ",
        {"везёт": "Судно {} везёт {}.", "построенВ": "Корабль {} построен в городе {}."},
    ),
    "japanese": (
        ["ガ", "リー", "パ", "モ", "ズ", "カ", "ネ", "ボ"],
        "",
        {"運ぶ": "{}は{}を運びます。", "生まれた": "{}は{}で生まれた。"},
    ),
    "thai": (
        ["กา", "มี", "สุ", "โท", "ลำ", "พู", "ชัย", "เด"],
        " ",
        {"ขน": "{}ขน{}", "สร้างที่": "เรือ{}สร้างที่{}"},
    ),
    "hindi": (
        ["रा", "मी", "कु", "दो", "ज़ा", "ले", "नि", "पू"],
        " ",
        {"ढोता": "{} जहाज़ {} ढोता है।", "बना": "{} नगर {} में बना था।"},
    ),
    "arabic": (
        ["أم", "سا", "لي", "نو", "كر", "با", "ده", "فؤ"],
        " ",
        {"تحمل": "السفينة {} تحمل {}.", "بنيت": "بنيت {} في {}."},
    ),
}


def corpus(language, size, seed):
    syllables, gap, wordings = LANGUAGES[language]
    rng, entries = random.Random(seed), []
    for _ in range(size):
        # Ships have many names. Goods and towns have few, so that the two corpora share them.
        ship = "".join(rng.sample(syllables[:4], 3)).capitalize()
        goods, town = ((start + rng.choice(syllables[6:])) * 2 for start in syllables[4:6])
        facts = zip(wordings, (goods, town.capitalize()), strict=True)
        graph = tuple((ship, *fact) for fact in rng.sample(list(facts), rng.randint(1, 2)))
        text = gap.join(wordings[relation].format(s, o) for s, relation, o in graph)
        entries.append(Entry(graph, (Text(text, entities_of(graph)),)))
    return entries


def in_form(form, value):
    return json.loads(unicodedata.normalize(form, json.dumps(value, ensure_ascii=False)))


FURTHER = [pytest.param(name, marks=pytest.mark.slow) for name in list(LANGUAGES)[1:]]


@pytest.fixture(scope="module", params=["russian", *FURTHER])
def trained(request):
    texts, graphs = ck.data.unpair(corpus(request.param, 640, seed=0), halves=True)
    # One corpus comes from a system that writes accents as characters of their own.
    texts = in_form("NFD", [text._asdict() for text in texts])
    preset = ck.models.GraphTextPreset(
        width=32, reader="lstm", latent=0, learning_rate=8e-3, batch_size=16
    )
    model = preset.build(texts, graphs)
    model.least_probability = 0.0  # Among odd names, so small a model is seldom sure.
    model.fit(texts, graphs, 16, epochs=10, verbose=0)
    return model, corpus(request.param, 40, seed=1), LANGUAGES[request.param][2]


def test_both_directions_are_learnt(trained):
    model, held_out, wordings = trained
    found = model.extract([entry.texts[0] for entry in held_out])
    wrong = [(t, e) for t, e in zip(found, held_out, strict=True) if set(t) != set(e.graph)]
    assert len(wrong) <= 4
    graphs = [entry.graph for entry in held_out if len(entry.graph) == 1]
    expected = [wordings[relation].format(s, o) for ((s, relation, o),) in graphs]
    written = zip(model.predict(graphs), expected, strict=True)
    assert len([pair for pair in written if pair[0] != pair[1]]) <= 2


def test_both_unicode_forms_get_the_same_answers(trained):
    model, held_out, _ = trained
    graphs, texts = [e.graph for e in held_out], [e.texts[0]._asdict() for e in held_out]
    texts += [text["text"] for text in texts]
    assert model.predict(in_form("NFD", graphs)) == model.predict(graphs)
    assert model.extract(in_form("NFD", texts)) == model.extract(texts)


@pytest.mark.parametrize("mark", ["<ENT_0>", "</s>", "<pad>", "<unk>"])
def test_a_mark_is_just_a_word(trained, mark):
    model, _, wordings = trained
    relation, wording = next(iter(wordings.items()))
    (written,) = model.predict([[("Ada", relation, mark)]])
    assert mark.replace("_", " ") in written
    named = Text(wording.format("Ada", mark), ("Ada", mark))
    # It neither ends the text nor stands for an entity.
    in_passing = Text(f"{mark} {wording.format('Ada', 'Oak')}", ("Oak", "Ada"))
    found = model.extract([named, in_passing])
    assert [{triples[0][0], triples[0][2]} for triples in found] == [{"Ada", mark}, {"Ada", "Oak"}]
