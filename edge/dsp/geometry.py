from dataclasses import dataclass


@dataclass(frozen=True)
class FaultOrders:
    """A bearing's defect frequencies as multiples of shaft speed. `bsf` is the ball's spin."""

    bpfo: float
    bpfi: float
    bsf: float

    @property
    def cage(self) -> float:
        return self.bpfo / (self.bpfo + self.bpfi)


BEARING_6205 = FaultOrders(bpfo=3.5848, bpfi=5.4152, bsf=2.3567)
