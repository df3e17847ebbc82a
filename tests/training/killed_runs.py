"""Kills a program 20 times, at random moments of its training, and then lets it end.

python -m tests.training.killed_runs FOLDER [WORDS OF A TRAIN COMMAND]

Without words it trains a tiny model. Each attempt is forked, to pay for the imports once.
"""

import multiprocessing
import random
import sys
import time
from pathlib import Path

KILLS = 20


def attempt(folder, words):
    from cyclekeras.cli.main import main
    from cyclekeras.training import Budget, Run
    from tests.training.noisy import endless, noisy

    if words:
        main([*words, f"--out={folder}", "--checkpoint_seconds=0"])
        return
    run, budget = Run(folder, checkpoint_seconds=0), Budget(steps=100)
    model = run.start({"model": "noisy"}, budget, noisy)
    run.fit(model, endless(), budget, steps_per_epoch=1)
    run.finish(model)


def last_saved(folder):
    try:
        return (folder / "checkpoint.keras").stat().st_mtime_ns
    except FileNotFoundError:
        return None


def run_with_kills(folder, words):
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(["tests.training.noisy", "tensorboard.summary.writer"])
    chance = random.Random(0)
    for _ in range(KILLS):
        (child := forks.Process(target=attempt, args=(folder, words))).start()
        # Training saves at every step. A kill falls within the time of about one more save.
        moments, saves = [], {None, last_saved(folder)}
        while len(moments) < 2 and child.is_alive():
            time.sleep(0.002)
            if (saved := last_saved(folder)) not in saves:
                saves.add(saved)
                moments.append(time.monotonic())
        assert child.is_alive(), "the run ended before it could be killed"
        time.sleep(chance.random() * min(moments[1] - moments[0], 0.5))
        child.kill()
        child.join()
    (child := forks.Process(target=attempt, args=(folder, words))).start()
    child.join()
    return child.exitcode


if __name__ == "__main__":
    sys.exit(run_with_kills(Path(sys.argv[1]), sys.argv[2:]))
