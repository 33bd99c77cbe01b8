from train.config import TrainConfig

SMALL = {
    "name": "small",
    "catalogue": {"kind": "simulated", "motors_per_class": 30, "seconds": 0.2, "rate_hz": 12000},
    "transform": {"window_samples": 1024},
    "network": {
        "kind": "chain",
        "layers": [
            {"channels": 8, "kernel": 16, "stride": 4, "pool": 2},
            {"channels": 16, "kernel": 9, "pool": 2},
            {"channels": 16, "kernel": 9, "pool": 2},
        ],
        "global_pool": True,
    },
    "schedule": {"epochs": 3, "epoch_windows": 4096, "batch_windows": 32, "learning_rate": 0.01},
    "stress": {"noisy": {"snr_db": -20}},
}
BRIEF = {"epochs": 1, "epoch_windows": 64}


def small_config(**changes):
    return TrainConfig(**SMALL | changes)
