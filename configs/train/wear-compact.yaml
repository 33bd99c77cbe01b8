# The shipped wear-compact: band powers into a small MLP, with whole snapshots held out.
name: wear-compact
catalogue:
  kind: runs
  description: IMS run 2, bearing 1 (Lee, Qiu, Yu, Lin and Rexnord, 2007)
  folders: [ims_run2]
  channel: 0
  g_per_unit: 32.768
  method: paper
transform:
  window_samples: 8192
  preprocessing: {kind: bands, bands: 64}
network: {kind: chain, dense: [256, 64]}
schedule:
  epochs: 10
  epoch_windows: 25600
  batch_windows: 128
  weight_decay: 0.05
  label_smoothing: 0.1
sweep:
  variants:
    paper's protocol:
      catalogue: {keep_stopped: true}
      split: {kind: paper, hop_samples: 64, balanced: true}
    snapshots held out: {}
    bearings held out (FEMTO):
      catalogue:
        kind: runs
        description: FEMTO-ST PRONOSTIA (Nectoux et al., 2012)
        folders: [femto/Bearing1_1, femto/Bearing1_2, femto/Bearing2_1,
                  femto/Bearing2_2, femto/Bearing3_1, femto/Bearing3_2]
        g_per_unit: 8388.608
      split: {kind: grouped, by: bearing}
      transform: {window_samples: 2048}  # Its snapshots have 2560 samples.
