# The wear paper's best network, CNN-2560-256, at full size on the paper's protocol.
name: wear-alexnet
catalogue:
  kind: runs
  description: IMS run 2, bearing 1 (Lee, Qiu, Yu, Lin and Rexnord, 2007)
  folders: [ims_run2]
  channel: 0
  g_per_unit: 32.768
  method: paper
  keep_stopped: true
split: {kind: paper, hop_samples: 64, balanced: true}
transform:
  window_samples: 4096
  preprocessing: {kind: image}
network: {kind: wear-alexnet, dense: [2560, 256]}
schedule:
  epochs: 12
  epoch_windows: 25963
  learning_rate: 0.0004
  cpu_bfloat16: true
