# fourd train config/semantickitti.yaml --data SEMANTICKITTI --out runs/semantickitti
name: semantickitti
data: {name: semantickitti, range_m: [2, 80]}
tasks: [semantic_segmentation]
network: {backbone: ptv2, candidates: 4096, samples: 4096, anchors: 512, tokens: 768, radius: 1.5, width: 192, layers: 3, lags: [0.1, 0.2]}
augment: {turn_deg: [2, 2, 180], scale: 0.05, speed: 0}
teacher: {kind: x4d}
chunk: 3
streams: 8
label_every: 1
steps: 60000
learning_rate: 0.002
