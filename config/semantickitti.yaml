# fourd train config/semantickitti.yaml --data SEMANTICKITTI --out runs/semantickitti
name: semantickitti
data: {name: semantickitti, range_m: [2, 80]}
tasks: [semantic_segmentation]
network: {backbone: scan, sampling: voxels, candidates: 32768, samples: 32768, anchors: 512, tokens: 768, radius: 3,
  width: 192, layers: 2, lags: [0.1, 0.3], kept_frames: 6, traces: 0}
augment: {turn_deg: [2, 2, 180], scale: 0.05, speed: 0, resample: false}
teacher: {kind: x4d}
chunk: 2
label_every: 1
overlap_weight: 1
steps: 60000
