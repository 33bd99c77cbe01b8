# The fault paper's Tables 4 and 5, for its 1-D CNN and the 2-D twin, with stricter splits beside
# them. These are not its sets A to D, which are in fault-paper-sets.yaml.
name: fault-paper
catalogue: {kind: cwru, rate_hz: 48000, loads_hp: [0]}
split: {kind: paper}
transform: {window_samples: 1600}
network: {kind: fault-cnn}
schedule: {epochs: 10, cpu_bfloat16: true}
sweep:
  variants:
    1-D, 48 kHz, 0 hp: {}
    2-D, 48 kHz, 0 hp:
      transform: &square {preprocessing: {square: true}}
    1-D, 12 kHz, 0 to 3 hp:
      catalogue: &all-loads {rate_hz: 12000, loads_hp: [0, 1, 2, 3]}
    2-D, 12 kHz, 0 to 3 hp: {catalogue: *all-loads, transform: *square}
    1-D, 12 kHz, recordings held out:
      catalogue: *all-loads
      split: &recordings {kind: grouped, by: recording}
    2-D, 12 kHz, recordings held out: {catalogue: *all-loads, split: *recordings, transform: *square}
    1-D, 12 kHz, bearings held out:
      catalogue: &parts {rate_hz: 12000, loads_hp: [0, 1, 2, 3], classes: parts}
      split: &bearings {kind: grouped, by: bearing}
    2-D, 12 kHz, bearings held out: {catalogue: *parts, split: *bearings, transform: *square}
