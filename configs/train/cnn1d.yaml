# The shipped cnn1d: the fault paper's 1-D CNN, tested on the last 30% of each recording.
name: cnn1d
catalogue: {kind: cwru, rate_hz: 48000, loads_hp: [0]}
split: {kind: time}
transform:
  window_samples: 1600
  augmentation:
    # Two recordings carry offsets of 0.2 and 0.4 g, which a network would learn in place of faults.
    offset_g: 0.5
    gain: 1.15
    flip: true
    snr_db: [10, 30]  # About the noise that INT8 adds.
network: {kind: fault-cnn}
schedule: {epochs: 60, weight_decay: 0.05, label_smoothing: 0.05, cpu_bfloat16: true}
stress:
  white noise at -4 dB: {snr_db: -4}
  half gain: {gain: 0.5}
  double gain: {gain: 2}
