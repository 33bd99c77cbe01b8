from pathlib import Path
from typing import Literal

from pydantic import Field

from edge.conditions import Condition
from edge.recordings import ReadOptions
from train.catalogues.record import Collection, Record
from train.wear_levels import Method, label_snapshots, read_snapshots


class RunsToFailure(ReadOptions):
    """Each folder is one bearing's life, a snapshot to a file, labelled by clustering."""

    kind: Literal["runs"]
    folders: list[Path] = Field(min_length=1)
    method: Method = "monotonic"
    levels: int = Field(7, ge=2)
    description: str = "runs to failure"

    def load(self, data_folder: Path) -> Collection:
        records = []
        for folder in self.folders:
            snapshots = read_snapshots(data_folder / folder, self)
            levels = label_snapshots(snapshots, self.method, self.levels).levels
            records += [
                Record(
                    f"{folder.name}/{snapshot.name}",
                    f"level {level}",
                    snapshot.samples,
                    snapshot.rate_hz,
                    bearing=str(folder),
                )
                for snapshot, level in zip(snapshots, levels, strict=True)
                if level is not None
            ]
        conditions: dict[str, Condition] = {
            f"level {level}": "abnormal" if level else "healthy" for level in range(self.levels)
        }
        return Collection(records, conditions, f"{self.description}; model-labelled", "wear")
