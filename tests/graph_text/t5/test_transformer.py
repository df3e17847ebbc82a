import numpy as np
from keras import ops

import cyclekeras as ck
from cyclekeras.graph_text.t5.transformer import T5


def test_cached_steps_of_reordered_beams_match_the_backbone(tiny_t5):
    backbone = ck.models.load_t5(tiny_t5)[0]
    t5, rng, beams, steps = T5(backbone), np.random.default_rng(0), 3, 5
    source = np.array([[5, 9, 7, 0], [8, 8, 3, 4]])
    decoder = t5.decoder(t5.encode(t5.embed(source), source != 0), source != 0)
    lineage, cache = decoder.start(steps + 2, beams)
    lineage, texts = np.stack([lineage] * beams, axis=1), np.zeros((2, beams, 0), int)
    for position in range(steps):
        parents, last = rng.integers(beams, size=(2, beams, 1)), rng.integers(250, size=(2, beams))
        lineage, texts = (np.take_along_axis(np.array(x), parents, 1) for x in (lineage, texts))
        texts = np.concatenate([texts, last[..., None]], axis=-1)
        states, lineage, cache = decoder.step(t5.embed(last), position, ops.array(lineage), cache)

    source, texts = source.repeat(beams, axis=0), texts.reshape(-1, steps)
    inputs = {"encoder_token_ids": source, "encoder_padding_mask": source != 0}
    inputs |= {"decoder_token_ids": texts, "decoder_padding_mask": np.ones_like(texts)}
    expected = backbone(inputs)["decoder_sequence_output"][:, -1]
    np.testing.assert_allclose(np.reshape(states, expected.shape), expected, atol=1e-4)
