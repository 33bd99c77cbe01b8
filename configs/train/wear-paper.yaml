# The wear paper's Tables 8 to 10 at a reduced size: one eighth of the channels, 20,480 training
# windows a run, and two runs each where it has ten. For its full size, set every `width` to 1,
# take the schedule of wear-alexnet.yaml, and list ten seeds.
name: wear-paper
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
network: {kind: wear-alexnet, dense: [2560, 256], width: 0.125}
schedule: {epochs: 1, epoch_windows: 20480, learning_rate: 0.002, cpu_bfloat16: true}
sweep:
  seeds: [0, 1]
  variants:
    CNN-512: {network: {dense: [512]}}
    CNN-1024: {network: {dense: [1024]}}
    CNN-1536: {network: {dense: [1536]}}
    CNN-2048: {network: {dense: [2048]}}
    CNN-2560: {network: {dense: [2560]}}
    CNN-3072: {network: {dense: [3072]}}
    CNN-3584: {network: {dense: [3584]}}
    CNN-2560-64: {network: {dense: [2560, 64]}}
    CNN-2560-128: {network: {dense: [2560, 128]}}
    CNN-2560-256: {network: {dense: [2560, 256]}}
    CNN-2560-512: {network: {dense: [2560, 512]}}
    CNN-2560-768: {network: {dense: [2560, 768]}}
    CNN-2560-1024: {network: {dense: [2560, 1024]}}
    LeNet5-2560-512: {network: {kind: wear-lenet, dense: [2560, 512], width: 0.125}}
    LeNet-5: {network: {kind: lenet5}}
    AlexNet: {network: {kind: alexnet, width: 0.125}}
    SVM:
      transform: &features {preprocessing: {kind: statistics}}
      network: {kind: svm}
      schedule: {loss: hinge, learning_rate: 0.01, cpu_bfloat16: false}
    ANN:
      transform: *features
      network: {kind: chain, dense: [64, 64]}
      schedule: {learning_rate: 0.01, cpu_bfloat16: false}
    CNN-2560-256, snapshots held out: {split: {kind: grouped, by: recording}}
    CNN-2560-256, bearings held out (FEMTO):
      catalogue:
        kind: runs
        description: FEMTO-ST PRONOSTIA (Nectoux et al., 2012)
        folders: [femto/Bearing1_1, femto/Bearing1_2, femto/Bearing2_1,
                  femto/Bearing2_2, femto/Bearing3_1, femto/Bearing3_2]
        g_per_unit: 8388.608
      split: {kind: grouped, by: bearing}
      transform: {window_samples: 2304}  # 48 x 48, as its snapshots have 2560 samples.
