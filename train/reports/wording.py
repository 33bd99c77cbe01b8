"""What a score is worth, by the most that its training and test parts share."""

from train.dataset import Shared

SHARES: dict[Shared, str] = {
    "windows": "windows dealt at random from the same recordings (the papers' protocol)",
    "recordings": "another stretch of the same recordings",
    "bearings": "other recordings, possibly of the same bearings",
    "nothing": "other bearings",
}
NOT_A_NEW_MACHINE = " Expect less on a new machine: only a test on other bearings speaks to that."
EXPECT: dict[Shared, str] = {
    "windows": "It measures how well the model recognises recordings it has seen."
    + NOT_A_NEW_MACHINE,
    "recordings": "It measures how well the model recognises the same run later on."
    + NOT_A_NEW_MACHINE,
    "bearings": "Expect this score on the same machines on another day." + NOT_A_NEW_MACHINE,
    "nothing": "This is the score to expect, at best, on a new machine of the same kind.",
}


def meaning_of_score(shared: Shared) -> str:
    return f"Tested on {SHARES[shared]}. {EXPECT[shared]}"
