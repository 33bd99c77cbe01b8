# The shipped fault-compact, tested on the last 30% of each recording. It trains with white noise.
name: fault-compact
catalogue: {kind: cwru, rate_hz: 48000, loads_hp: [0]}
split: {kind: time}
transform:
  window_samples: 8192
  augmentation: {offset_g: 1.1, gain: 2.5, flip: true, speed: 0.05, tilt_db: 5, snr_db: [-6, 10]}
network:
  kind: chain
  standardise: true
  layers:
    - {channels: 16, kernel: 32, stride: 4, pool: 4}
    - {channels: 32, kernel: 3, pool: 4}
    - {channels: 32, kernel: 3, pool: 2}
    - {channels: 48, kernel: 3, pool: 2}
    - {channels: 64, kernel: 3}
  global_pool: true
schedule: {epochs: 16, learning_rate: 0.01, weight_decay: 0.05, label_smoothing: 0.05, cpu_bfloat16: true}
stress:
  white noise at -4 dB: {snr_db: -4}
  half gain: {gain: 0.5}
  double gain: {gain: 2}
sweep:
  seeds: [0]
  variants:
    # The six transfers, two to a run. The settings were chosen on 0 hp, which none of them uses.
    1 hp to 2 and 3:
      catalogue: &loads {rate_hz: 12000, loads_hp: [1, 2, 3]}
      split: {kind: load, train: [1], test: [2, 3]}
    2 hp to 1 and 3: {catalogue: *loads, split: {kind: load, train: [2], test: [1, 3]}}
    3 hp to 1 and 2: {catalogue: *loads, split: {kind: load, train: [3], test: [1, 2]}}
    bearings held out:
      catalogue: {rate_hz: 12000, loads_hp: [0, 1, 2, 3], classes: parts}
      split: {kind: grouped, by: bearing}
