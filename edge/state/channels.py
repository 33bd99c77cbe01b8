"""Each channel's baseline and wear, and how often it has been reset."""

from edge.errors import InputError
from edge.state import alarms
from edge.state.database import Database, Statement

Place = tuple[str, int]


def resets(database: Database) -> dict[Place, int]:
    rows = database.read("SELECT machine, channel, resets FROM channels")
    return {(machine, channel): count for machine, channel, count in rows}


def history(database: Database, place: Place) -> str | None:
    rows = database.read("SELECT history FROM channels WHERE machine = ? AND channel = ?", *place)
    return rows[0][0] if rows else None


def saved(place: Place, resets: int, history: str | None) -> Statement:
    """It does nothing if the channel has been reset meanwhile. None keeps what is there."""
    return (
        "INSERT INTO channels VALUES (?, ?, ?, ?) ON CONFLICT (machine, channel) DO UPDATE "
        "SET history = excluded.history WHERE resets = excluded.resets "
        "AND excluded.history IS NOT NULL AND excluded.history IS NOT history",
        (*place, resets, history),
    )


def of_machine(database: Database, machine: str, channel: int | None = None) -> list[Place]:
    known = list(resets(database))
    chosen = [(name, n) for name, n in known if name == machine and channel in (None, n)]
    if not chosen:
        listed = ", ".join(f"'{name}' channel {number}" for name, number in known)
        raise InputError(f"{database.path} has no such channel of '{machine}'; it has: {listed}")
    return chosen


def reset(database: Database, machine: str, channel: int | None) -> int:
    """Forgets one channel of a machine, or all, and clears its alarms; returns how many."""
    places = of_machine(database, machine, channel)
    forget = (
        "UPDATE channels SET history = NULL, resets = resets + 1 WHERE machine = ? AND channel = ?"
    )
    statements: list[Statement] = [(forget, place) for place in places]
    for alarm in alarms.standing(database):
        if (alarm.machine, alarm.channel) in places:
            statements += alarms.cleared(alarm, "the channel was reset")
    database.write(statements)
    return len(places)
