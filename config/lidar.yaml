# fourd train config/lidar.yaml --data SEMANTICKITTI --out runs/lidar
name: lidar
data: {name: streets, remixes: 150, episodes: 450, range_m: [0.5, 100]}
tasks: [semantic_segmentation]
network: {backbone: scan, sampling: voxels, candidates: 12288, samples: 12288, anchors: 192, tokens: 256, radius: 4,
  lags: [0.1, 0.3], kept_frames: 6, traces: 0}
augment: {turn_deg: [4, 4, 180], scale: 0.15, height: 0.12, speed: 0.1, resample: false}
teacher: {kind: x4d, stages: 2, trunk_rate: 0, image_size: 192, streams: 1, image_weight: 0.25, pixel_weight: 0.3}
chunk: 2
streams: 3
label_every: 1
overlap_weight: 1
weight_decay: 0.1
steps: 5000
