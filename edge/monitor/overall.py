"""One verdict for a whole recording, from those of its parts."""

from collections import Counter
from collections.abc import Callable

from edge.monitor.verdict import Verdict

TOLERATED_DEAD_SHARE = 0.1  # Recorders often begin or end with a moment of silence.
LEAST_JUDGED_SHARE = 0.5
LEAST_AGREEMENT = 0.8


def overall(tally: Counter[Verdict], tolerated_faulty_share: float) -> Verdict:
    """One of the verdicts in the tally, unless they point at different parts."""

    def those(keep: Callable[[Verdict], bool]) -> Counter[Verdict]:
        return Counter({verdict: count for verdict, count in tally.items() if keep(verdict)})

    dead, judged = (
        those(lambda each: each.condition == "sensor_fault"),
        those(lambda each: each.judged),
    )
    faulty = those(lambda each: each.judged and each.condition != "healthy")
    running = tally - those(lambda each: each.condition == "stopped")
    if dead.total() > TOLERATED_DEAD_SHARE * tally.total():
        return _commonest(dead)
    if judged.total() <= LEAST_JUDGED_SHARE * running.total():
        return _commonest(running - judged or tally)
    if _commonest(judged).wear_level is not None:
        return sorted(judged.elements(), key=lambda each: each.wear_level or 0)[judged.total() // 2]
    if faulty.total() <= tolerated_faulty_share * judged.total():
        # A fault that comes and goes may be just the parts that could not be judged.
        doubted = running - judged - dead
        too_many = (doubted + faulty).total() > TOLERATED_DEAD_SHARE * running.total()
        return _commonest(doubted if doubted and too_many else judged - faulty)
    named = faulty - those(lambda each: each.condition == "abnormal") or faulty
    agreeing = those(lambda each: each.condition == _commonest(named).condition)
    if agreeing.total() < LEAST_AGREEMENT * named.total():
        return Verdict("abnormal", None, reason="different stretches point at different parts")
    return _commonest(agreeing if 2 * named.total() >= faulty.total() else faulty - named)


def _commonest(verdicts: Counter[Verdict]) -> Verdict:
    return verdicts.most_common(1)[0][0]
