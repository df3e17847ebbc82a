"""Lists of names and of triples as JSON text, one string a row, in TensorFlow's own ops."""

import json
import string

import tensorflow as tf

from cyclekeras.backend import Tensor

# JSON text holds no such character as it is.
_CUT = "\x1f"
_HEX = "[0-9a-fA-F]"
# One UTF-16 unit that is no surrogate, or a pair of surrogates.
_ESCAPE = (
    rf"\\u(?:[0-9a-cA-CeEfF]{_HEX}|[dD][0-7]|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]){_HEX}{{2}}"
)
_SPACE = r"[ \t\r\n]*"
_NAME = rf'{_SPACE}"(?:[^"\\\x00-\x1f]|{_ESCAPE})*"{_SPACE}'
_TRIPLE = rf"{_SPACE}\[{_NAME},{_NAME},{_NAME}\]{_SPACE}"
NAMES, TRIPLES = (rf"{_SPACE}(?:\[(?:{x}(?:,{x})*|{_SPACE})\]{_SPACE})?" for x in (_NAME, _TRIPLE))
"""The patterns of the two kinds of list. A blank string counts as an empty list."""


@tf.function(
    input_signature=[tf.TensorSpec([None], tf.string), tf.TensorSpec([], tf.string)],
    autograph=False,
)
def parse_strings(rows: Tensor, pattern: Tensor) -> tuple[tf.RaggedTensor, Tensor]:
    """The strings in each row's JSON text, and whether the row has the pattern. If not, none."""
    # Doubled backslashes go first, so that each one that is left starts an escape.
    for letter in '\\"/bfnrt':
        code = ord(json.loads(f'"\\{letter}"'))
        rows = tf.strings.regex_replace(rows, rf"\\\x{ord(letter):02x}", rf"\\u{code:04x}")
    valid = tf.strings.regex_full_match(rows, pattern)
    rows = tf.strings.regex_replace(tf.where(valid, rows, ""), '[^"]*"([^"]*)"', rf"\1{_CUT}")
    names = tf.strings.split(rows, _CUT)[:, :-1]
    return names.with_values(_unescaped(names.values)), valid


def quoted(names: Tensor) -> Tensor:
    """Each name as a JSON string."""
    names = tf.strings.regex_replace(names, r'["\\]', r"\\\0")
    for code in range(ord(" ")):
        names = tf.strings.regex_replace(names, rf"\x{code:02x}", rf"\\u{code:04x}")
    return '"' + names + '"'


def listed(*items: Tensor) -> Tensor:
    """A JSON list of one entry from each vector of JSON text."""
    return "[" + tf.strings.join(items, ", ") + "]"


def by_row(items: Tensor, rows: Tensor, count: Tensor) -> Tensor:
    """For each of `count` rows, the JSON list of its items."""
    joined = tf.strings.unsorted_segment_join(items, rows, count, ", ")
    return "[" + tf.ensure_shape(joined, [None]) + "]"


def _unescaped(names: Tensor) -> Tensor:
    pieces = tf.strings.split(tf.strings.regex_replace(names, _ESCAPE, rf"{_CUT}\0{_CUT}"), _CUT)
    escaped = tf.strings.regex_full_match(pieces.values, _ESCAPE)
    escapes = tf.where(escaped, pieces.values, "")
    letters = tf.cast(tf.io.decode_raw(escapes, tf.uint8, fixed_length=12), tf.int32)
    values = [int(c, 16) if c in string.hexdigits else 0 for c in map(chr, range(128))]
    digits = tf.reshape(tf.gather(values, letters), (-1, 2, 6))[..., 2:]
    high, low = tf.unstack(tf.reduce_sum(digits * [4096, 256, 16, 1], -1), axis=1)
    codes = tf.where(low > 0, 0x10000 + (high - 0xD800) * 0x400 + low - 0xDC00, high)
    characters = tf.strings.unicode_encode(codes[:, None], "UTF-8")
    parts = tf.where(escaped, characters, pieces.values)
    return tf.strings.unsorted_segment_join(parts, pieces.value_rowids(), tf.size(names))
