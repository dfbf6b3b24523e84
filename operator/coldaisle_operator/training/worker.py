"""The training process: a Job on standard input, its Result on standard output."""

import os
import pickle
import sys
import threading


def main() -> None:
    # Whatever a library prints goes to the log, and not into the result.
    answer = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_operator, daemon=True).start()

    from coldaisle_operator.training.run import train

    with answer:
        pickle.dump(train(job), answer)


def _exit_with_operator() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
