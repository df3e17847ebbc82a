import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

P, Q = "0.25,0.333\n0.75,0.667\n", "0.333,0.667\n0.429,0.571\n"
JOINT = [[0.1, 0.2], [0.3, 0.4]]


@pytest.fixture
def words(tmp_path):
    def write(p=P, q=Q):
        for name, text in (("p.csv", p), ("q.csv", q)):
            (tmp_path / name).write_text(text, "utf-8", newline="")
        return "check", "--x_given_z", tmp_path / "p.csv", "--z_given_x", tmp_path / "q.csv"

    return write


@pytest.mark.parametrize(
    "p",
    [
        P,
        "\ufeff0,25;0,333\r\n\r\n0,75;0,667\r\n",
        "p(x|z)\n\nwet,dry\n1/4,1/3\n3/4,2/3\n",
        ",0,1\n0,0.25,0.333\n1,0.75,0.667\n",
        "x\twet\tdry\t\nyes\t25%\t33.3%\t\nno\t75%\t66.7%\t\n",
        "x,1,2\n1,0.25,0.333\n2,0.75,0.667\n",
    ],
)
def test_typed_tables_give_their_joint(cli, words, p):
    (result,) = cli(*words(p))
    assert (result["compatible"], result["determinate"], result["witness"]) == (True, True, None)
    np.testing.assert_allclose(result["joints"], [JOINT], atol=1e-3)


def test_named_lines_are_matched_by_name(cli, words):
    (result,) = cli(*words(",u,v\na,1/4,1/3\nb,3/4,2/3", ",v,u\nb,4/7,3/7\na,2/3,1/3"))
    np.testing.assert_allclose(result["joints"], [JOINT])
    assert result["supports"] == [{"rows": ["a", "b"], "columns": ["u", "v"]}]


def test_an_incompatible_pair_gets_a_witness_a_gibbs_joint_and_a_picture(cli, words, tmp_path):
    (result,) = cli(*words(q="0.9,0.1\n0.2,0.8"), "--out", tmp_path / "supports.png")
    assert (result["compatible"], result["joints"]) == (False, [])
    assert result["witness"]["kind"] == "ratio cycle"
    assert len(result["witness"]["cells"]) == 4
    assert result["gibbs"][0]["distance_from_x_given_z"] > 0.1
    pixels = np.array(Image.open(tmp_path / "supports.png").convert("RGB"))
    assert (pixels == [255, 0, 0]).all(axis=-1).sum() > 100


def test_settings(cli, words):
    assert not cli(*words(), "--set", "tolerance=0")[0]["compatible"]
    identity = "1,0\n0,1"
    assert cli(*words(identity, identity), "--set", "blocks=true")[0]["joints"] == [[[1]], [[1]]]


@pytest.mark.parametrize(
    ("p", "cause"),
    [
        ("", "p.csv: the file is empty"),
        ("0.25,0.333\n0.75,abc", "p.csv, line 2: column 2 holds 'abc'"),
        ("0.25,0.333\n0.75", "p.csv, line 2: the row has 1 cells"),
        ("-0.25,0.333\n1.25,0.667", "p.csv: p(x|z) has a negative entry"),
        (Q, "p.csv: each column of p(x|z) must sum to 1"),
        ("1,1", "different shapes"),
    ],
)
def test_bad_files_are_named(refusal, words, p, cause):
    assert cause in refusal(*words(p))


def test_reads_npy_without_loading_keras(tmp_path):
    np.save(table := tmp_path / "table.npy", np.eye(2))
    command = ["-X", "importtime", "-m", "cyclekeras", "check", "--x_given_z", table]
    done = subprocess.run(
        [sys.executable, *command, "--z_given_x", table], capture_output=True, text=True
    )
    assert len(json.loads(done.stdout)["joints"]) == 2
    assert " keras" not in done.stderr
