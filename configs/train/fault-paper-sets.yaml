# The fault paper's own sets: 48 kHz at 1 hp (A), 2 hp (B), 3 hp (C) and all three (D).
# Run `edge-train fetch cwru` first.
name: fault-paper-sets
catalogue: {kind: cwru, rate_hz: 48000, loads_hp: [1, 2, 3]}
split: {kind: paper, balanced: true}
transform: {window_samples: 1600}
network: {kind: fault-cnn}
schedule: {epochs: 20}
sweep:
  variants:
    1-D, set A: {catalogue: {loads_hp: [1]}}
    1-D, set B: {catalogue: {loads_hp: [2]}}
    1-D, set C: {catalogue: {loads_hp: [3]}}
    1-D, set D: {}
    2-D, set A:
      catalogue: {loads_hp: [1]}
      transform: &square {preprocessing: {square: true}}
    2-D, set B: {catalogue: {loads_hp: [2]}, transform: *square}
    2-D, set C: {catalogue: {loads_hp: [3]}, transform: *square}
    2-D, set D: {transform: *square}
    1-D, set D, recordings held out: {split: {kind: grouped, by: recording}}
    1-D, set D, bearings held out: {catalogue: {classes: parts}, split: {kind: grouped, by: bearing}}
