# The model that `edge demo` runs: the same network, on simulated motors. Needs no data.
name: cnn1d-demo
catalogue: {kind: simulated, motors_per_class: 300}
transform:
  window_samples: 1600
network: {kind: fault-cnn}
schedule: {epochs: 25, weight_decay: 0.05, label_smoothing: 0.05, cpu_bfloat16: true}
